-- Take the locks of a call that is not to begin yet, or of a hold. Or take a place in the wait queue.
-- Inputs: the step's fence; field, request, lane, needs, size, key, key_name, key_capacity, tool, needs_tool, host,
--   home, preemptible; for a hold: hold_for, entry.
-- Replies: 'stopped'; {refused, detail}; or {request} once it is granted, on whichever host.
--@include acquire journal
local job = fenced_job()
if not job or job.cancel then return 'stopped' end
if repeated and A.hold_for and job.hold then return {request = job.hold} end

local request = take_or_queue(job)
if request.state == 'waiting' then return obstacle_to(request) end
if A.hold_for then
  job.lock_request, job.hold = nil, request.id
  set_state(request, 'held', now + A.hold_for, 'held_until', now + A.hold_for, 'held_as', A.tool)
  write_journal(job, A.field, merge(A.entry, cjson.encode({hold = request.id})))
elseif request.state == 'taken' then
  reserve(request)
end
return {request = request.id}
