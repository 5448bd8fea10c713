-- Close a question with a person's answer. It counts once, and for its own question alone.
-- Inputs: job, question_id, choice, answer, reason (for a cancel), next_question_id, upgraded.
-- Replies: null for no such job, {refused, job}, or {job}.
--@include finish changeable holders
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
  local request, victim = load_request(job.lock_request), load_request(asking.victim)
  local holder = victim and load_job(victim.job)
  local stoppable = victim and victim.preemptible and not (holder and holder.ending)
  if stoppable and victim.state ~= 'waiting' and victim.state ~= 'lapsed' then
    -- Ahead of everyone but those who gave this answer earlier.
    leave_wait_queue(request)
    update_request(request, 'place', digits(next_in_sequence() - 2 ^ 52))
    join_wait_queue(request)
    if holder then cancel(holder, 'It was stopped so that job ' .. job.id .. ' could use ' .. request.tool .. '.') end
    hand_over()
  else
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
