-- A worker's heartbeat: renew the leases of its live steps and running calls.
-- Inputs: steps ([{job, token, alive}]), leases (of running calls), worker, info, profile (its id, unless draining),
--   description (of the profile; needed once the reply says `unknown`).
-- Replies: {refused (tokens), lost (leases), unknown (whether Redis did not know this worker or its profile)}.
--@include hosts stranded
local refused, lost, until_then = {}, {}, now + settings.lease
for _, step in ipairs(cjson.decode(A.steps)) do
  local job = load_job(step.job)
  if not job or job.token ~= step.token then
    refused[#refused + 1] = step.token
  elseif step.alive then
    call('ZADD', key('timers'), math.min(until_then, job.deadline), job.id)
  end
end
for _, lease in ipairs(cjson.decode(A.leases)) do
  local request = running_request(lease)
  if request then call('ZADD', key('timers'), until_then, 'lock:' .. request.id) else lost[#lost + 1] = lease end
end

local unknown = call('HSET', key('workers'), A.worker, A.info) == 1
call('ZADD', key('heartbeats'), until_then, A.worker)
if A.profile then
  if A.description then call('HSET', key('profiles'), A.profile, A.description) end
  unknown = call('ZADD', key('live_profiles'), 'GT', until_then, A.profile) == 1 or unknown
  if A.description then join_host(cjson.decode(A.description)) end
  wake_stranded()
end
-- Profiles outlast workers, so that the next reconciler can tell which definitions have gone.
for name, duration in pairs({workers = 2 * settings.lease, heartbeats = 2 * settings.lease, profiles = WEEK, live_profiles = WEEK}) do
  call('PEXPIRE', key(name), duration)
end
return {refused = refused[1] and refused or nil, lost = lost[1] and lost or nil, unknown = unknown}
