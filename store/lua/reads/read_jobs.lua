-- The records of some jobs.
-- Inputs: jobs (their ids).
-- Replies: {jobs}: each record, or false for one that does not exist.
--@include job
local jobs = {}
for i, id in ipairs(cjson.decode(A.jobs)) do jobs[i] = load_job(id) or false end
return {jobs = jobs}
