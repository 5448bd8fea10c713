--@include finish
-- A worker reports what a stopped process of its own was doing, so that nobody waits for the leases to run out.
for _, loan in ipairs(cjson.decode(A.tickets)) do
  local ticket = running_ticket(loan)
  if ticket then stop_running(ticket) end
end
for _, step in ipairs(cjson.decode(A.steps)) do
  local job = load_job(step.job)
  if job and job.token == step.token then abandon(job, A.reason) end
end
