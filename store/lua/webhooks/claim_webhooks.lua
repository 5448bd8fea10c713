-- Take the deliveries that are due. Each stays in the set, and is due again if its sender dies.
-- Inputs: batch, lease.
-- Replies: null, or the deliveries as they are stored.
local deliveries = call('ZRANGEBYSCORE', key('webhooks'), '-inf', now, 'LIMIT', 0, A.batch)
for _, delivery in ipairs(deliveries) do call('ZADD', key('webhooks'), now + A.lease, delivery) end
return deliveries[1] and deliveries or nil
