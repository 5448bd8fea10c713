-- Record that a call is about to run. If it needs locks, take them, and put them on a lease of their own.
-- Inputs: the step's fence; field, entry, data (for its event), tool, run, preemptible, undoable, parallel; for locks:
--   request, lane, needs, size, key, key_name, key_capacity, needs_tool, host, home; inside a hold: hold;
--   for a rate: rate, calls, period, cost.
-- Replies: 'stopped'; {pause} (ask again after that); {refused, at, detail, host}; or {request, slot, slots, fencing_token}.
--@include journal requests
--@defer acquire rates
local job = fenced_job()
if not job or job.cancel then return 'stopped' end
if repeated and job.begun and job.begun.run == A.run then
  -- It may have been repeated for longer than a lease, while it waited for replicas. Then it takes its locks again.
  local lease = job.begun.request and running_request(job.begun.request .. ':' .. A.run)
  if lease then call('ZADD', key('timers'), now + settings.lease, 'lock:' .. lease.id) end
  if lease or not job.begun.request then return job.begun end
end

local request, refusal
if A.hold or A.lane then request, refusal = acquire().locks_for_call(job) end
if refusal then return refusal end

refusal = A.calls and rates().start_call(job)
if refusal then
  if request then acquire().keep_for_later(request) end
  return refusal
end

if request then
  if job.lock_request == request.id then job.lock_request = nil end
  set_state(request, 'running', now + settings.lease, 'run', A.run, 'tool', A.tool,
    'preemptible', A.preemptible and request.preemptible or false)
end

local slot = request and request.slot
write_journal(job, A.field, A.entry)
emit(job, 'tool.started', slot and merge(A.data, cjson.encode({slot = slot, host = request.host})) or A.data)
job.in_doubt = A.undoable and A.tool or job.in_doubt
if A.undoable and A.parallel then
  job.doubts = job.doubts or {}
  job.doubts[A.field] = A.tool
end
job.begun = {run = A.run, request = request and request.id, slot = slot, slots = slot and request.slots,
  fencing_token = next_in_sequence()}
return job.begun
