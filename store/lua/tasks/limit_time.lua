-- Bring a running step's deadline forward.
-- Inputs: the step's fence; limit.
-- Replies: 'stopped', or {now}.
--@include job
local job = fenced_job()
if not job then return 'stopped' end

if not repeated and now + A.limit < job.deadline then
  set(job, {limit = 'phase', deadline = now + A.limit})
  set_timer(job, math.min(now + settings.lease, job.deadline))
end
return {now = now}
