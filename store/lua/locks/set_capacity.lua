-- Override a lock's capacity, or with none go back to its definition's. Holders finish, and waiters get what is free.
-- Inputs: lock, capacity.
-- Replies: whether there is more to hand over.
--@include locks
local field = A.lock .. '|capacity'
if A.capacity then call('HSET', key('locks'), field, A.capacity) else call('HDEL', key('locks'), field) end
return hand_over()
