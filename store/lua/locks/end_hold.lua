-- Give back a hold whose block has been left.
-- Inputs: the step's fence; hold, field, entry.
-- Replies: 'stopped' or null.
--@include locks journal
local job = fenced_job()
if not job then return 'stopped' end
if job.hold == A.hold then let_go(job, 'hold') end
write_journal(job, A.field, A.entry)
