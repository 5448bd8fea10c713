-- The live workers, and each queue's ready steps.
-- Inputs: none.
-- Replies: {queues}: name -> {depth, age}, absent if none has a step; with raw: each worker's JSON.
--@include job
local workers, queues = {}, {}
for _, suffix in ipairs({'', '_1'}) do
  for _, name in ipairs(call('ZRANGEBYSCORE', key('heartbeats' .. suffix), now, '+inf')) do
    workers[#workers + 1] = call('HGET', key('workers' .. suffix), name) or nil
  end
  for _, list in ipairs(call('HKEYS', key('lists' .. suffix))) do
    local ready, name = key('ready' .. suffix, list), string.match(list, '(.*):')
    local oldest = call('ZRANGE', ready, 0, 0, 'WITHSCORES')
    if oldest[1] then
      -- The steps that were sent to one profile count for the queue that they came from.
      if string.sub(name, 1, 1) == '@' then name = (load_job(oldest[1]) or {queue = name}).queue end
      local queue = queues[name] or {depth = 0, age = 0}
      queues[name] = {depth = queue.depth + call('ZCARD', ready), age = math.max(queue.age, now - oldest[2])}
    end
  end
end
return {now = now, queues = next(queues) and queues}, workers
