--@include finish profiles
-- For a ready step that its queue cannot deliver: nobody serves the queue, or the worker did not know the phase.

-- Returns whether the step was sent elsewhere or stopped. If not, it waits for a worker.
local function reroute(job)
  if job.format > FORMAT then return false end
  local profile = best_profile(job)
  if profile then
    make_ready(job, false, profile.id)
    return true
  end
  local first
  for _, other in ipairs(live_profiles()) do
    if job.ending or contains(other.knows[job.kind], job.phase) then return false end
    first = first or other.knows[job.kind] and other.knows[job.kind][1]
  end
  if not first then return false end
  if job.step == 1 and not job.started_at then
    set(job, {phase = first})
    make_ready(job)
  else
    fail(job, 'UNKNOWN_PHASE', 'No live worker of kind "' .. job.kind .. '" has the phase "' .. job.phase ..
      '". Deploy one that does, or that names it in `was=`, then retry the job. Or retry it with another `phase`.')
  end
  return true
end
