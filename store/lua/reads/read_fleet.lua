-- The live workers, and each queue's ready steps.
local workers, queues = {}, {}
for _, name in ipairs(call('ZRANGEBYSCORE', key.heartbeats(), now, '+inf')) do
  workers[#workers + 1] = call('HGET', key.workers(), name) or nil
end
for _, list in ipairs(call('HKEYS', key.lists())) do
  local name = string.match(list, '(.*):')
  local queue = queues[name] or {depth = 0, age = 0}
  queue.depth = queue.depth + call('ZCARD', key.ready(list))
  queue.age = math.max(queue.age, now - tonumber(call('ZRANGE', key.ready(list), 0, 0, 'WITHSCORES')[2] or now))
  queues[name] = queue
end
return next(queues) and queues or nil, '[' .. table.concat(workers, ',') .. ']'
