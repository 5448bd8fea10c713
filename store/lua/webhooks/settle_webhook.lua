-- Record an attempt. A sender that overran its lease finds the delivery settled, and must not bring it back.
-- Inputs: delivery, outcome ('delivered', 'failed' or 'dropped'), pause.
-- Replies: null.
if call('ZREM', key('webhooks'), A.delivery) == 0 then return nil end
count('webhooks|' .. A.outcome)
if A.outcome == 'failed' then
  local delivery = cjson.decode(A.delivery)
  delivery.attempts = delivery.attempts + 1
  call('ZADD', key('webhooks'), now + A.pause, cjson.encode(delivery))
end
