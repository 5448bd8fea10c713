-- Note an object before it is written, so that it is swept even if its worker dies.
-- Inputs: the step's fence; object.
-- Replies: 'stopped' or null.
--@include job
if not fenced_job() then return 'stopped' end
call('ZADD', key('objects'), now + 2 * settings.lease, A.object)
