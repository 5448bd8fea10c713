-- A phase saw that its job was canceled, or its process is ending, and it has unwound.
-- Inputs: the step's fence.
-- Replies: 'stopped'.
--@include finish
local job = fenced_job()
if job then abandon(job, 'crash') end
return 'stopped'
