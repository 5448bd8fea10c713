--@include job rates
-- Book the earliest moment at which one more call fits the rate. Returns it, or nothing if that is now.
local job = fenced_job()
if not job or job.cancel then return 'stopped' end

local at = booked_for(job) or book(job)
return at > now and at or nil
