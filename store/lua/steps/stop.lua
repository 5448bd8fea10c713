--@include finish
-- A phase saw that its job was canceled, and has unwound.
local job = fenced_job()
if not job then return 'stopped' end
if job.cancel then finish_canceled(job) else abandon(job, 'crash') end
