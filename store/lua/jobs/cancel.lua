--@include finish
local job = load_job(A.job)
if job then cancel(job, A.reason) end
return job
