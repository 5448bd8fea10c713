-- Book the earliest moment at which one more call fits a tool's rate.
-- Inputs: the step's fence; field, rate, calls, period, cost.
-- Replies: 'stopped', that moment, or null if it is now.
--@include rates
local job = fenced_job()
if not job or job.cancel then return 'stopped' end

local at = booked_for(job) or book(job)
return at > now and at or nil
