-- A call's function has stopped. Its slot is freed whoever has the job now, but only the lease can record the outcome.
-- Inputs: the step's fence; lease; field, entry, data (for its event), unknown (the outcome), compensation;
--   cache, cache_for, result.
-- Replies: 'stopped', or {now}.
--@include locks compensation
local job = fenced_job()
if job and A.entry and not repeated then
  write_journal(job, A.field, A.entry)
  emit(job, 'tool.finished', A.data)
  if A.compensation then add_compensation(job, A.compensation) end
  if A.cache then call('SET', key('cache', A.cache), A.result, 'PX', A.cache_for) end
  if not A.unknown and job.begun then job.in_doubt = nil end
  job.begun = nil
  -- Settled without running, as from the cache: a slot that was reserved for it is not needed.
  let_go(job, 'lock_request')
end
local request = running_request(A.lease)
if request then stop_running(request) end
return A.entry and not job and 'stopped' or {now = now}
