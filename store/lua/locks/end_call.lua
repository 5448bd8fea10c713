--@include slots journal
-- The function has stopped. Its slot is freed whoever has the job now, but only the lease can record the outcome.
local job = fenced_job()
if job and A.entry and not repeated(job) then
  write_journal(job.id, A.position, A.entry)
  emit(job, 'tool.finished', A.data)
  if A.cache then call('SET', key.cache(A.cache), A.result, 'PX', A.cache_for) end
  -- Settled without running, as from the cache: a slot that was reserved for it is not needed.
  let_go(job, 'ticket')
end
local ticket = running_ticket(A.loan)
if ticket then stop_running(ticket) end
if A.entry and not job then return 'stopped' end
