-- A worker reports what a stopped process of its own was doing, so that nobody waits for the leases to run out.
-- Inputs: steps ([{job, token}]), leases (of running calls), reason ('crash' or 'drain').
-- Replies: null.
--@include finish locks
for _, lease in ipairs(cjson.decode(A.leases)) do
  local request = running_request(lease)
  if request then stop_running(request) end
end
for _, step in ipairs(cjson.decode(A.steps)) do
  local job = load_job(step.job)
  if job and job.token == step.token then abandon(job, A.reason) end
end
