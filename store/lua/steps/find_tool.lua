-- Where a tool that the caller lacks can be called.
-- Inputs: the step's fence; tool.
-- Replies: 'stopped'; 'step' if the step can move to a worker that has it, or must wait for one; 'job' if the workers
--   that have it can only run it as a job of its own; or null if no worker has ever had it.
--@include profiles
local job = fenced_job()
if not job then return 'stopped' end
if best_profile(job, A.tool) then return 'step' end
for _, profile in ipairs(live_profiles()) do
  if contains(profile.tools, A.tool) and profile.knows.tool then return 'job' end
end
return call('HEXISTS', key('tools'), A.tool) == 1 and 'step' or nil
