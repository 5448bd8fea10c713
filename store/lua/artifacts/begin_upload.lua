-- Note an object before it is written, so that it is swept even if its worker dies, and not while it is on its way.
-- Inputs: the step's fence; object.
-- Replies: 'stopped' or null.
--@include job
local job = fenced_job()
if not job then return 'stopped' end
if job.uploads_of ~= job.token then job.uploads_of, job.uploads = job.token, nil end
job.uploads = job.uploads or {}
job.uploads[A.object] = true
call('ZADD', key('objects'), now + 2 * settings.lease, A.object)
