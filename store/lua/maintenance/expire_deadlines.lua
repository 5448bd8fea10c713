-- End the phases and jobs that have run past their time limit, or past the grace of a cancel.
-- Inputs: ids.
-- Replies: null.
--@include finish due
each_due(load_job, '', function(job, when)
  if when ~= job.deadline then return end
  excuse_outages(job)
  if job.deadline <= now then return time_out(job) end
  set_timer(job, job.token and math.min(job.deadline, now + settings.lease) or job.deadline)
end)
