-- A call's function has stopped. Its slot is freed whoever has the job now, but only the lease can record the outcome.
-- Inputs: the step's fence; lease; field, entry, data (for its event), unknown (the outcome), compensation;
--   cache, cache_for, result; parallel; faulty (a list of {lock, host, slot, record} to disable).
-- Replies: 'stopped', or {now}.
--@include journal
--@defer locks compensation
local job = fenced_job()
if job and A.entry and not repeated then
  write_journal(job, A.field, A.entry)
  emit(job, 'tool.finished', A.data)
  if A.compensation then compensation().add_compensation(job, A.compensation) end
  if A.cache then call('SET', key('cache', A.cache), A.result, 'PX', A.cache_for) end
  if not A.unknown and (job.begun or job.doubts and job.doubts[A.field]) then
    local doubts = job.doubts or {} -- the undoable calls of a `gather` that are under way
    doubts[A.field] = nil
    job.doubts, job.in_doubt = next(doubts) and doubts, select(2, next(doubts))
  end
  job.begun = nil
  -- Settled without running, as from the cache: a slot that was reserved for it is not needed.
  if job.lock_request and not A.parallel then locks().let_go(job, 'lock_request') end
end
local request = A.lease and locks().running_request(A.lease)
if request and A.faulty then
  for _, fault in ipairs(cjson.decode(A.faulty)) do
    locks().set_disabled({name = fault.lock}, fault.host, fault.slot, fault.record)
  end
  request.held_until = nil -- a hold ends with its slot
end
if request then locks().stop_running(request) end
return A.entry and not job and 'stopped' or {now = now}
