-- Record that a call is about to run. If it needs locks, take them, and put them on a lease of their own.
-- Inputs: the step's fence; field, entry, data (for its event), tool, run, preemptible, undoable; for locks: request,
--   lane, needs, key; inside a hold: hold; for a rate: calls, period.
-- Replies: 'stopped'; {pause} (ask again after that); {refused, at}; or {request, slot, fencing_token}.
--@include acquire journal rates
local TIMER_JITTER = 1000

local job = fenced_job()
if not job or job.cancel then return 'stopped' end
if repeated and job.begun and job.begun.run == A.run then return job.begun end

local request
if A.hold then
  request = load_request(A.hold)
  if job.hold ~= A.hold then return {refused = 'released'} end
  if request and request.state == 'running' then return {refused = 'busy'} end
  if not request or now >= tonumber(request.held_until) then
    let_go(job, 'hold')
    return {refused = 'lapsed'}
  end
elseif A.lane then
  request = acquire(job)
  if request.state == 'waiting' then return {refused = 'busy'} end
end

if A.calls then
  local opens = next_opening(starts())
  if opens > now then
    if request and request.state == 'taken' then reserve(request) end
    -- An earlier call's timer fired a moment late, which should not cost this one its turn.
    if opens - (booked_for(job) or 0) <= TIMER_JITTER then return {pause = opens - now} end
    return {refused = 'rate', at = book(job)}
  end
  count_against_rate(starts(), A.run, now)
  call('HDEL', key('journal', job.id), 'rate:' .. A.field)
end

if request then
  if not A.hold then job.lock_request = nil end
  if request.preemptible and not A.preemptible then call('HDEL', key('lock_request', request.id), 'preemptible') end
  set_state(request, 'running', now + settings.lease, 'run', A.run, 'tool', A.tool)
end

local slot = request and request.slot
write_journal(job, A.field, A.entry)
emit(job, 'tool.started', slot and merge(A.data, cjson.encode({slot = slot})) or A.data)
job.in_doubt = A.undoable and A.tool or job.in_doubt
job.begun = {run = A.run, request = request and request.id, slot = slot, fencing_token = next_in_sequence()}
return job.begun
