-- Take the deliveries that are due. Each stays in the set, and is due again if its sender dies.
local deliveries = due(key.webhooks(), tonumber(A.batch))
for _, delivery in ipairs(deliveries) do call('ZADD', key.webhooks(), now + A.lease, delivery) end
return deliveries[1] and deliveries or nil
