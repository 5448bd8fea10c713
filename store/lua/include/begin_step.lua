--@include schedule
-- Give the caller the lease of a job's step.
-- From the inputs `token`, `worker`, `phase_limit`, `job_limit`, `handles_phase` and `handles_job`.

local function begin_step(job)
  -- A process that goes on with the next step keeps its lease, which its worker is renewing.
  local leased = job.token and job.deadline > now + settings.lease
  unschedule(job)
  job.token, job.worker, job.started_at, job.claimed_at = A.token, A.worker, job.started_at or now, now
  job.last_wait, job.wait = job.wait, nil
  if job.last_wait then job.last_wait['until'] = now end
  job.time_limit, job.handles_phase, job.handles_job = tonumber(A.job_limit or ''), A.handles_phase, A.handles_job
  set_status(job, job.ending and 'compensating' or 'running')
  -- A timeout's handler must not be cut short by a limit as tight as the one that it answers.
  start_clock(job, math.max(tonumber(A.phase_limit), job.timed_out and 30000 or 0))
  set_timer(job, math.min(now + settings.lease, job.deadline))
  if leased and job.deadline > now + settings.lease then changes[job].timer = nil end
  if job.ending then return end
  emit(job, 'phase.started', {phase = job.phase, step = job.step, worker = job.worker, label = job.label})
end
