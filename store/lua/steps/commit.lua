-- Save a step's state as a checkpoint. Then end the job, or make its next step ready, or claim that for the caller.
-- Inputs: the step's fence; state, base, notes, progress, definition, version, dropped; to end the job: status, output;
--   to go on: phase, label, after; to claim the next step: worker, phase_limit, job_limit, handles_phase, handles_job,
--   unless_waiting (Celery lists, any message on which goes first).
-- Replies: 'stopped', 'canceled', or {duration}, with `job` if the caller has the next step.
--@include begin_step journal checkpoints
--@defer finish locks
local job = fenced_job()
if not job then
  -- The same commit again, after its reply was lost?
  job = load_job(A.job)
  return job and job.token == A.token and job.step == A.step + 1 and {duration = 0, job = job} or 'stopped'
end
-- The phase may have returned early because it saw the cancel, so its state is not a checkpoint.
if job.cancel then
  finish().finish_canceled(job)
  return 'canceled'
end
-- Past its deadline, whether or not a reconciler has noticed yet. Waiting out an outage is not the phase's fault.
if now > job.deadline then excuse_outages(job) end
if now > job.deadline and not recovering() then
  finish().time_out(job)
  return 'stopped'
end

local result = {duration = now - job.claimed_at}
add_notes(job, A.notes)
if job.ending then
  finish().finish(job, 'completed')
  return result
end

if A.state then
  job.state, job.base = digits(job.step), A.base
  put(job, job.state, A.state)
end
if A.definition then
  job.first_definition, job.first_version = job.first_definition or job.definition, job.first_version or job.version
  job.definition, job.version = A.definition, tonumber(A.version)
  if A.dropped then put(job, 'dropped', A.dropped) end
end
add_checkpoint(job, A.phase)
if job.timed_out and not A.phase then
  -- The phase itself never finished, so a retry must still know which of its calls did.
  job.journal_id = job.journal_id or job.step
else
  drop_journal(job)
end
if job.lock_request or job.hold then locks().let_go_of_all(job) end
reset_attempts(job)
job.timed_out, job.phase_chosen, job.progress = nil, nil, A.progress or job.progress
emit(job, 'phase.completed', {phase = job.phase, step = job.step, duration_ms = result.duration})

if not A.phase then
  if A.output then put(job, 'output', A.output) end
  finish().finish(job, A.status)
  return result
end
job.step, job.phase, job.label = job.step + 1, A.phase, A.label
if A.after then
  job.queue = route_of(job.kind, job.phase) or job.queue
  sleep(job, 'timer', now + A.after)
elseif A.worker and not job.pausing and not (A.unless_waiting and call('EXISTS', unpack(cjson.decode(A.unless_waiting))) > 0) then
  begin_step(job)
  result.job = job
else
  make_ready(job)
end
return result
