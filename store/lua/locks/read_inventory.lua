-- For each lock, its holders. For each lane with waiters, the front of its wait queue.
-- Inputs: locks (their names), front.
-- Replies: {now, rows, keys, keys_held}: each row is {lock, holder, needs, slots} or {lane, waiters, waiting}.
--   `keys` has the `front` that have been held longest.
--@include holders
local inventory = {}
for _, name in ipairs(cjson.decode(A.locks)) do
  for _, request in ipairs(holders_among(call('HKEYS', key('holders', name)))) do
    inventory[#inventory + 1] = {lock = name, holder = describe_holder(request), needs = request.needs, slots = request.slots}
  end
end
for lanes, queue in pairs({lanes = 'waiters', lanes_1 = 'waiters_1'}) do
  for _, lane in ipairs(call('HKEYS', key(lanes))) do
    local waiters = {}
    for _, id in ipairs(call('ZRANGE', key(queue, lane), 0, A.front - 1)) do
      local request = load_request(id)
      waiters[#waiters + 1] = request and {job_id = request.job, tool = request.tool, since = tonumber(request.since), place = request.place,
        size = tonumber(request.size or '')}
    end
    inventory[#inventory + 1] = {lane = lane, waiters = waiters, waiting = call('ZCARD', key(queue, lane))}
  end
end
local keys, lanes = {}, call('HKEYS', key('lanes'))
for _, id in ipairs(call('ZRANGE', key('held_keys'), 0, A.front - 1)) do
  local request = load_request(id)
  if request then
    local held = {key = request.key_name or request.key, holder = describe_holder(request), waiting = 0}
    for _, lane in ipairs(lanes) do held.waiting = held.waiting + call('ZCARD', key('key_waiters', lane, request.key)) end
    keys[#keys + 1] = held
  end
end
return {now = now, rows = inventory[1] and inventory, keys = keys[1] and keys, keys_held = call('ZCARD', key('held_keys'))}
