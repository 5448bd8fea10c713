--@include slots
-- For each lock, its holders; for each lane with waiters, the front of its line.
local inventory = {}
for _, name in ipairs(cjson.decode(A.locks)) do
  for _, ticket in ipairs(holders_of(name)) do
    inventory[#inventory + 1] = {lock = name, holder = describe_holder(ticket)}
  end
end
for _, lane in ipairs(call('HKEYS', key.lanes())) do
  local waiters = {}
  for i, id in ipairs(call('ZRANGE', key.line(lane), 0, A.front - 1)) do
    local ticket = load_ticket(id)
    waiters[i] = {job_id = ticket.job, tool = ticket.tool, since = tonumber(ticket.since), place = ticket.place}
  end
  inventory[#inventory + 1] = {lane = lane, waiters = waiters, waiting = call('ZCARD', key.line(lane))}
end
return inventory[1] and inventory or nil
