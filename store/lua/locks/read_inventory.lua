-- For each lock, its holders. For each lane with waiters, the front of its wait queue.
-- Inputs: locks (their names), front.
-- Replies: null, or a list of {lock, holder} and {lane, waiters, waiting}.
--@include locks
local inventory = {}
for _, name in ipairs(cjson.decode(A.locks)) do
  for _, request in ipairs(holders_of(name)) do
    inventory[#inventory + 1] = {lock = name, holder = describe_holder(request)}
  end
end
for lanes, queue in pairs({lanes = 'waiters', lanes_1 = 'waiters_1'}) do
  for _, lane in ipairs(call('HKEYS', key(lanes))) do
    local waiters = {}
    for i, id in ipairs(call('ZRANGE', key(queue, lane), 0, A.front - 1)) do
      local request = load_request(id)
      waiters[i] = {job_id = request.job, tool = request.tool, since = tonumber(request.since), place = request.place}
    end
    inventory[#inventory + 1] = {lane = lane, waiters = waiters, waiting = call('ZCARD', key(queue, lane))}
  end
end
return inventory[1] and inventory or nil
