-- After a change to the catalog's locks, give the waiters their tools' present locks, and hand over what is free.
-- Inputs: lanes (name -> the locks that it needs, as JSON).
-- Replies: null.
--@include locks
local lanes = cjson.decode(A.lanes)
for _, lane in ipairs(call('HKEYS', key('lanes'))) do
  if lanes[lane] then call('HSET', key('lanes'), lane, lanes[lane]) end
end
hand_over()
