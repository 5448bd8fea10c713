-- The records of some jobs.
-- Inputs: jobs (their ids).
-- Replies: {jobs}: each record, or false for one that does not exist. `parked` says why admission holds one back.
--@include job
--@defer limits places
local jobs = {}
for i, id in ipairs(cjson.decode(A.jobs)) do
  jobs[i] = load_job(id) or false
  if jobs[i] and jobs[i].parked == 'admission' then jobs[i].parked = limits().why_held(jobs[i]) end
  if jobs[i] and jobs[i].parked then places().add_place(jobs[i]) end
end
return {jobs = jobs}
