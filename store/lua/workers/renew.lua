--@include slots
-- A worker's heartbeat: renew the leases of its live steps and running slots, and return the tokens refused.
local refused = {}
for _, step in ipairs(cjson.decode(A.steps)) do
  if call('HGET', key.job(step.job), 'token') ~= step.token then
    refused[#refused + 1] = step.token
  elseif step.alive then
    call('ZADD', key.leases(), now + settings.lease, step.job)
  end
end
for _, loan in ipairs(cjson.decode(A.tickets)) do
  local ticket = running_ticket(loan)
  if ticket then call('ZADD', key.tickets(), now + settings.lease, ticket.id) end
end

local unknown = call('HSET', key.workers(), A.worker, A.info) == 1
call('ZADD', key.heartbeats(), now + settings.lease, A.worker)
keep_at_least(key.workers(), 2 * settings.lease)
keep_at_least(key.heartbeats(), 2 * settings.lease)
return {refused = refused[1] and refused or nil, unknown = unknown}
