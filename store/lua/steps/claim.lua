--@include schedule
-- Give the lease to one delivery of a ready step. Every other delivery is stale.
local job = load_job(A.job)
if not job or job.step ~= A.step or job.phase ~= A.phase or job.kind ~= A.kind then return 'stale' end
-- Left ready: its message now counts as lost, and is published again until a newer worker takes it.
if tonumber(job.format) > FORMAT then return 'stale' end

-- With the token already set, this is the same claim again after its reply was lost.
if job.token ~= A.token then
  if not job.list then return 'stale' end
  unschedule(job)
  unset(job, 'time_limit', 'handles_phase', 'handles_job')
  set(job, {
    token = A.token, worker = A.worker, started_at = job.started_at or now, claimed_at = now,
    time_limit = A.job_limit, handles_phase = A.handles_phase, handles_job = A.handles_job,
  })
  set_status(job, 'running')
  call('ZADD', key.leases(), now + settings.lease, job.id)
  -- A timeout's handler must not be cut short by a limit as tight as the one that it answers.
  start_clock(job, math.max(tonumber(A.phase_limit), job.timed_out and 30000 or 0))
  emit(job, 'phase.started', {phase = job.phase, step = tonumber(job.step), worker = job.worker})
end

local journal, entries = read_hash(key.journal(job.id))
return {job = job, journal = entries > 0 and journal or nil}, call('HGET', key.states(job.id), job.state)
