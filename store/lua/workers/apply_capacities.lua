-- After a change to the catalog's locks, give the waiters their tools' present locks, and hand over what is free.
-- Inputs: lanes (name -> the locks that it needs, as JSON).
-- Replies: whether there is more to hand over.
--@include locks
local lanes = cjson.decode(A.lanes)
for _, lane in ipairs(call('HKEYS', key('lanes'))) do
  local needs = lanes[string.match(lane, '^[^|]*')]
  if needs then call('HSET', key('lanes'), lane, needs) end
end
for _, name in ipairs(call('HKEYS', key('fleet_slots'))) do restock({name = name}, '') end
return hand_over()
