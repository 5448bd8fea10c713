--@include job
-- For a change from outside a job's steps.

-- The first release's waits and locks must be moved before one of its jobs is changed. The caller does that, and asks
-- again with `upgraded`.
local function needs_upgrade(job)
  return job.format == 1 and (job.parent_id or job.child_count or not FINAL[job.status]) and not A.upgraded
end
