--@include schedule rules
--@defer admission

-- Make a new job ready, unless its kind's keys, limits or pauses have a say in that.
local function admit(job)
  local rules = kind_rules(job.kind)
  if rules.limits or rules.controlled then admission().enter(job) else make_ready(job) end
end
