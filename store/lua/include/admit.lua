--@include schedule rules
--@defer admission threads

-- Make a new job ready, unless its thread or its kind's keys, limits or pauses have a say in that.
local function admit(job)
  if job.thread and not threads().join_thread(job) then return park(job, 'thread', 'queued') end
  local rules = kind_rules(job.kind)
  if rules.limits or rules.controlled then admission().enter(job) else make_ready(job) end
end
