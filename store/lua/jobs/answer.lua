-- Close a question with a person's answer. It counts once, and for its own question alone.
-- Inputs: job, question_id, choice, answer, reason (for a cancel), next_question_id, upgraded.
-- Replies: null for no such job, {refused, job}, or {job}.
--@include changeable preemption
local job = load_job(A.job)
if not job then return nil end
if needs_upgrade(job) or job.format > FORMAT then return {refused = 'format', job = job} end
local asking = job.asking
if not asking or asking.id ~= A.question_id or (asking.expires_at or math.huge) <= now then
  return {refused = 'closed', job = job}
end

local text = job.question_text
close_question(job, merge('{"outcome":"answered"}', A.answer))

if A.choice == 'cancel' or (A.choice == 'reject' and not asking.soft) then
  cancel(job, A.reason)
elseif A.choice == 'stop_other' then
  local request = load_request(job.lock_request)
  if not preempt(job, request, load_request(asking.victim)) then
    -- The holder that was named has let go, or may no longer be stopped. Another was never shown, so ask again.
    open_lock_question(job, request, A.next_question_id, text, asking.args_at)
  end
elseif A.choice ~= 'wait' then
  write_answer(job, asking.position, merge(cjson.encode({type = asking.type}), A.answer))
  local request = load_request(job.lock_request)
  if request and A.choice == 'approve' then reserve(request) else let_go(job, 'lock_request') end
  wake(job, job.lock_request or job.hold)
end
return {job = job}
