--@include job clock
-- A phase's time limit and a job's. The job's own counts while it runs, sleeps or waits for children.

-- A total that only rises: the gaps in the fleet's work and, for a parent, the pauses of its children's kinds.
local function time_excused(job)
  local total = time_lost()
  for kind in pairs(job.parked == 'children' and job.child_kinds or {}) do
    local paused = call('HMGET', key('limits', kind), 'paused_for', 'paused_since')
    total = total + (paused[1] or 0) + (paused[2] and now - paused[2] or 0)
  end
  return total
end

-- Count time against the job's limit from now on, and set the nearer of that and the phase's deadline.
local function start_clock(job, phase_limit)
  local left, limit = phase_limit, 'phase'
  if job.time_limit and not job.timed_out and not job.ending then
    local job_left = job.time_limit - (job.spent or 0)
    if not left or job_left < left then left, limit = job_left, 'job' end
    set(job, {clock_from = now, lost_before = time_excused(job)})
  end
  if left then set(job, {limit = limit, deadline = now + left}) end
end

-- Time with no worker or no Redis does not count. A timer's own length does, as it would have passed anyway.
local function excuse_outages(job)
  local lost = job.clock_from and not job.wake_at and time_excused(job) - job.lost_before or 0
  if lost <= 0 then return end
  set(job, {clock_from = job.clock_from + lost, lost_before = job.lost_before + lost})
  if not job.cancel then set(job, {deadline = job.deadline + lost}) end
end

local function stop_clock(job)
  if job.clock_from then
    excuse_outages(job)
    add(job, 'spent', math.max(0, math.min(now, job.wake_at or now) - job.clock_from))
  end
  job.clock_from, job.lost_before, job.limit, job.deadline = nil, nil, nil, nil
end
