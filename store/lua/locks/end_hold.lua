--@include slots journal
local job = fenced_job()
if not job then return 'stopped' end
if job.hold == A.ticket then let_go(job, 'hold') end
write_journal(job.id, A.position, A.entry)
