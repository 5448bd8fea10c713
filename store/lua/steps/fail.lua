-- A phase raised. Run its step again after a backoff, roll it back, or fail the job.
-- Inputs: the step's fence; code, message, category, trace, snapshot, notes, progress; action ('retry', 'rollback' or
--   'fail'), after, retries and reached (how many calls it got past), stopped (undo nothing); undo (journal entries
--   to put back, '' for none).
-- Replies: 'stopped', 'canceled' or 'failed'.
--@include finish locks checkpoints
local job = fenced_job()
if not job then return 'stopped' end

for field, entry in pairs(A.undo and cjson.decode(A.undo) or {}) do
  write_journal(job, field, entry ~= '' and entry or nil)
end
job.progress = A.progress or job.progress
if job.cancel then
  finish_canceled(job)
  return 'canceled'
end

local fault = {code = A.code, message = A.message, category = A.category}
log_error(job, fault, A.trace, A.snapshot)
emit(job, 'phase.failed', {phase = job.phase, step = job.step, error = fault, action = A.action})
add(job, 'attempts')
if A.action == 'retry' then
  set(job, {retries = A.retries + 1, reached = tonumber(A.reached)})
  let_go(job, 'lock_request')
  sleep(job, 'backoff', now + A.after)
elseif A.action == 'rollback' then
  -- A state is validated before it is committed, so the latest checkpoint is the latest valid one.
  if not job.ending then restore(job, cjson.decode(call('LINDEX', key('checkpoints', job.id), -1))) end
  add(job, 'rollbacks')
  make_ready(job)
else
  add_notes(job, A.notes)
  finish(job, 'failed', fault, A.stopped)
end
return 'failed'
