--@include finish checkpoints journal
-- A phase raised. `action` is 'retry' (after a backoff), 'rollback' or 'fail'.
local job = fenced_job()
if not job then return 'stopped' end

for position, entry in pairs(cjson.decode(A.undo)) do
  write_journal(job.id, position, entry ~= '' and entry or nil)
end
if job.cancel then
  finish_canceled(job)
  return 'canceled'
end

local fault = {code = A.code, message = A.message, category = A.category}
log_error(job, fault, A.trace, A.snapshot)
emit(job, 'phase.failed', {phase = job.phase, step = tonumber(job.step), error = fault, action = A.action})
if A.action == 'retry' then
  set(job, {retries = number(job, 'retries') + 1})
  let_go(job, 'ticket')
  sleep(job, 'backoff', now + A.after)
elseif A.action == 'rollback' then
  -- A state is validated before it is committed, so the latest checkpoint is the latest valid one.
  restore(job, cjson.decode(call('LINDEX', key.checkpoints(job.id), -1)))
  set(job, {rollbacks = number(job, 'rollbacks') + 1})
  make_ready(job)
else
  add_notes(job, A.notes)
  finish(job, 'failed', fault)
end
return 'failed'
