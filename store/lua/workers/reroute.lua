-- A worker got the message of a phase that it does not have. Send the step to one that does, or stop it.
-- Inputs: job, step.
-- Replies: whether either was done. If not, the message counts as lost, and is published again.
--@include reroute
local job = load_job(A.job)
return job ~= nil and job.format == FORMAT and job.list ~= nil and job.step == tonumber(A.step) and reroute(job)
