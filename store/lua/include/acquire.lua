--@include locks
-- Take all the locks of a call or a hold, or none and a place in the wait queue.
-- From the inputs `request` (an id for a new one), `lane`, `needs`, `size`, `key`, `key_name`, `key_capacity`,
-- `tool`, `needs_tool` (what a worker must have to make the call), `host` (the caller's), `home` (an undo's) and `preemptible`.

-- Whether what was reserved has since been disabled, removed by a deploy, or taken away with its host.
local function lost_its_slots(request, job)
  if request.host and not profile_on(request.host, job, request.needs_tool) then return true end
  for _, need in ipairs(needs_of(request)) do
    for i = 1, need.lock.named and need.n or 0 do
      if not select(2, held_slot(request, need.lock, i)) then return true end
    end
  end
end

-- What the inputs ask for. Hosts may differ in the kinds that they know, so each kind has its own lane for them.
local function wanted_by(job)
  local wanted = {id = A.request, job = job.id, needs = A.needs, size = A.size, key = A.key, key_name = A.key_name,
    key_capacity = A.key_capacity}
  local needs = needs_of(wanted)
  wanted.lane = A.lane .. (A.size and '|' .. A.size or '')
  if per_host_needs(needs)[1] then
    wanted.lane = wanted.lane .. '|' .. job.kind .. (A.home and '|' .. A.home or '')
    wanted.near, wanted.home, wanted.needs_tool = A.host, A.home, A.needs_tool
  end
  return wanted, needs
end

local function is_for(request, wanted) return request and request.lane == wanted.lane and request.key == wanted.key end

local function create_request(request, needs, job)
  for name, value in pairs(request) do
    if name ~= 'id' then update_request(request, name, value) end
  end
  -- Stopping a job that is undoing its work would leave that half done.
  update_request(request, 'tool', A.tool, 'since', now, 'preemptible', not job.ending and A.preemptible or false)
  assign_place(request, needs, job)
end

local function take_at_once(request, needs, host)
  take_locks(request, needs, host)
  end_turn(request, true)
  request.state = 'taken'
  return request
end

-- Returns the request. Its state is 'waiting', 'reserved', or 'taken' if the caller is to give it one.
local function take_or_queue(job)
  -- A hold that an earlier attempt left must not be kept while waiting for another lock.
  let_go(job, 'hold')
  local request, wanted, needs = load_request(job.lock_request), wanted_by(job)
  -- Edited arguments can change the key or the size.
  if not is_for(request, wanted) then
    let_go(job, 'lock_request')
    request = wanted
    create_request(request, needs, job)
    set(job, {lock_request = request.id})
    -- A group's free slots may be earmarked for a waiter, and then its order decides.
    if not next(rival_lanes(needs)) then
      local host = find_room(request, needs, {})
      if host then return take_at_once(request, needs, host) end
      join_wait_queue(request)
      return request
    end
  elseif request.state == 'reserved' and lost_its_slots(request, job) then
    lapse(request)
  elseif request.state ~= 'lapsed' then
    return request
  end
  join_wait_queue(request)
  hand_over()
  return request
end

-- For one of several calls in parallel: what is reserved for it here, or what is free here and nobody waits for.
local function take_without_waiting(job)
  local request, wanted, needs = load_request(job.lock_request), wanted_by(job)
  if is_for(request, wanted) and request.state == 'reserved' then
    return (request.host or A.host) == A.host and not lost_its_slots(request, job) and request or nil
  end
  local host = not next(rival_lanes(needs)) and find_room(wanted, needs, {}, true)
  if not host then return nil end
  create_request(wanted, needs, job)
  return take_at_once(wanted, needs, host)
end

-- The call cannot begin yet.
local function keep_for_later(request)
  if request.state ~= 'taken' then return end
  if A.parallel then discard(request) else reserve(request) end
end

-- Why a request cannot be used by the caller now, as a reply, or nil.
local function obstacle_to(request)
  if request.state == 'waiting' then return {refused = 'busy', detail = why_never(request, needs_of(request))} end
  if not request.host or request.host == A.host then return nil end
  keep_for_later(request)
  return {refused = 'elsewhere', host = request.host}
end

local function resume_hold(job)
  local request = load_request(A.hold)
  if job.hold ~= A.hold then return nil, {refused = 'released'} end
  if request and request.state == 'running' then return nil, {refused = 'busy'} end
  if not request or now >= tonumber(request.held_until) or request.host and not profile_on(request.host, job) then
    let_go(job, 'hold')
    return nil, {refused = 'lapsed'}
  end
  if request.host and not profile_on(request.host, job, A.needs_tool) then return nil, {refused = 'no_tool', host = request.host} end
  return request, obstacle_to(request)
end

-- The request on which a call is to run, and a refusal if it cannot begin here and now.
local function locks_for_call(job)
  if A.hold then return resume_hold(job) end
  local request = (A.parallel and take_without_waiting or take_or_queue)(job)
  return request, not request and {refused = 'busy'} or obstacle_to(request)
end
