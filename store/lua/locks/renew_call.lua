-- Renew the lease of one call, for a caller that must know how long it has.
-- Inputs: the step's fence; lease.
-- Replies: 'stopped' if the lease has run out, or null.
--@include requests
local request = running_request(A.lease)
if not request then return 'stopped' end
call('ZADD', key('timers'), now + settings.lease, 'lock:' .. request.id)
