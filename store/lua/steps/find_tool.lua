-- Whether a live worker of this step's phase has a tool that the caller lacks.
-- Inputs: the step's fence; tool.
-- Replies: 'stopped', true or false.
--@include profiles
local job = fenced_job()
if not job then return 'stopped' end
return best_profile(job, A.tool) ~= nil
