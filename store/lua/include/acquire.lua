--@include locks
-- Take all the locks of a call or a hold, or none and a place in the wait queue.
-- From the inputs `request` (an id for a new one), `lane`, `needs`, `key`, `tool` and `preemptible`.

local function slot_was_removed(request)
  for _, lock in ipairs(request.slot and sized(request.needs) or {}) do
    for _, name in ipairs(lock.slots or {}) do
      if name == request.slot then return false end
    end
  end
  return request.slot ~= nil
end

-- Returns the request. Its state is 'waiting', 'reserved', or 'taken' if the caller is to give it one.
local function acquire(job)
  -- A hold that an earlier attempt left must not be kept while waiting for another lock.
  let_go(job, 'hold')
  local request = load_request(job.lock_request)
  -- Edited arguments can change the key.
  if request and (request.lane ~= A.lane or request.key ~= A.key) then
    let_go(job, 'lock_request')
    request = nil
  end
  if not request then
    request = {id = A.request}
    local fields = {'job', job.id, 'lane', A.lane, 'tool', A.tool, 'needs', A.needs, 'place', next_in_sequence(), 'since', now}
    if A.key then fields[#fields + 1], fields[#fields + 2] = 'key', A.key end
    -- Stopping a job that is undoing its work would leave that half done.
    if A.preemptible and not job.ending then fields[#fields + 1], fields[#fields + 2] = 'preemptible', 1 end
    update_request(request, unpack(fields))
    set(job, {lock_request = request.id})
    if first_full(locks_of(request)) then
      join_wait_queue(request)
    else
      take_locks(request)
      request.state = 'taken'
    end
    return request
  end
  if request.state == 'reserved' and slot_was_removed(request) then lapse(request) end
  if request.state ~= 'lapsed' then return request end
  join_wait_queue(request)
  hand_over()
  return load_request(request.id)
end
