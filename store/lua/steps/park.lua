-- Give up the lease to wait. The phase has unwound by now, so what it waits for may already have happened.
-- Inputs: the step's fence; reason, wake_at, progress; for 'lock' and 'question': question_id, type, text, args_at, field,
--   soft, timeout, timeout_holding; for 'children': children, enough; for 'signal': signal; for 'worker': tool, host, phase.
-- Replies: 'stopped' or 'parked'.
--@include finish holders stranded
local CHOICES = {confirm = {'approve', 'reject'}, unknown_outcome = {'retry', 'cancel'}, input = {'reply', 'cancel'}}

local job = fenced_job()
if not job then return 'stopped' end
local wake_at, wait = tonumber(A.wake_at or ''), {}
job.progress = A.progress or job.progress

function wait.lock()
  local request, hold = load_request(job.lock_request), load_request(job.hold)
  if request and request.state == 'waiting' then
    park(job, 'lock', 'waiting_lock')
    open_lock_question(job, request, A.question_id, A.text, A.args_at)
  elseif hold and hold.state == 'running' then
    -- An earlier call of its own hold has not stopped yet.
    park(job, 'lock', 'waiting_lock')
    emit(job, 'job.waiting', {reason = 'lock'})
  else
    make_ready(job, true)
  end
end

function wait.question()
  local request = load_request(job.lock_request)
  if request and request.state == 'reserved' and A.type == 'confirm' then
    set_state(request, 'confirming')
  else
    let_go(job, 'lock_request')
  end
  local expires_at = now + ((job.lock_request or job.hold) and A.timeout_holding or A.timeout)
  park(job, 'question', A.type == 'input' and 'waiting_input' or 'waiting_confirm', expires_at)
  open_question(job, {
    id = A.question_id, type = A.type, choices = CHOICES[A.type], position = A.field, soft = A.soft,
    expires_at = expires_at, args_at = A.args_at,
  }, A.text)
end

-- `await_children` has left those that are unfinished in the set, and each has taken itself out as it ended.
function wait.children()
  local total = tonumber(A.children)
  local done, enough = total - call('SCARD', key('awaited', job.id)), tonumber(A.enough or total)
  emit(job, 'children.progress', {done = done, total = total})
  if done >= enough then return make_ready(job) end
  set(job, {awaiting = total, enough = enough})
  sleep(job, 'children', wake_at)
end

function wait.signal()
  if call('HEXISTS', key('inbox', job.id), 'first:' .. A.signal) == 1 then return make_ready(job) end
  sleep(job, 'signal', wake_at, A.signal)
end

-- The step is for another worker: one that has a tool or the host of its slots, or one of another phase after a deploy.
function wait.worker()
  job.phase = A.phase or job.phase
  local profile
  if A.host then profile = profile_on(A.host, job, A.tool) elseif A.tool then profile = best_profile(job, A.tool) end
  if profile or A.host or not A.tool then return make_ready(job, job.lock_request or job.hold, profile and profile.id) end
  let_go(job, 'lock_request')
  strand(job, A.tool)
end

if job.cancel then
  finish_canceled(job)
elseif wait[A.reason] then
  wait[A.reason]()
else
  let_go(job, 'lock_request')
  sleep(job, A.reason, wake_at)
end
return 'parked'
