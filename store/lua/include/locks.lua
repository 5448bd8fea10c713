--@include questions wait_queues placement lock_usage
-- Granting a request all its locks, taking them back, and handing them to the next in line.
-- After every script no waiter is left that could run, so nothing polls.

local function wake_for_lock(request)
  local job = load_job(request.job)
  if job and job.parked == 'lock' then
    close_question(job, '{"outcome":"resolved"}')
    local profile = request.host and profile_on(request.host, job, request.needs_tool)
    make_ready(job, true, profile and profile.id)
    emit(job, 'job.woken', {reason = 'lock'})
  end
end

-- The caller gives the request its state.
local function take_locks(request, needs, host)
  local named, first
  for _, need in ipairs(needs) do
    local slots = take_slots(request, need, host)
    if slots then
      named, first = named or {}, first or slots[1]
      named[string.sub(need.lock.name, 7)] = slots
    end
  end
  if request.key then call('ZADD', key('held_keys'), now_digits, request.id) end
  if named then update_request(request, 'slot', first, 'slots', cjson.encode(named), 'host', host ~= '' and host) end
end

local function reserve(request, ...) set_state(request, 'reserved', now + policy().reservation, ...) end

-- Whether a lane can neither run nor keep a free slot from others: its tool is full, or all its groups are.
local function is_stuck(needs)
  local stuck = nil
  for _, need in ipairs(needs) do
    local lock = need.lock
    local full = spare_capacity(lock) < 1 or lock.per_host and call('ZCOUNT', key('host_room', lock.name), 1, '+inf') == 0
    if full and not lock.shared then return true end
    if lock.shared then stuck = full and stuck ~= false end
  end
  return stuck
end

-- A waiter for a host lets this many later ones pass before slots are kept for it, since draining a host idles them.
local PASSES = 2

local function grant_next()
  local lanes, heads, earmarks, patient = read_hash(key('lanes')), {}, {}, {}
  for lane, needs in pairs(lanes) do
    heads[#heads + 1] = not is_stuck(needs_of({}, needs)) and first_with_a_free_key(lane) or nil
  end
  while heads[1] do
    local request = table.remove(heads, next_in_order(heads))
    -- The lane's are the newest definition of the tool, should a deploy have changed its groups.
    local needs = needs_of(request, lanes[request.lane])
    local host = find_room(request, needs, earmarks)
    if host then
      for _, other in ipairs(host ~= '' and patient or {}) do
        if other.lock == per_host_needs(needs)[1].lock then update_request(other.request, 'passed', (other.request.passed or 0) + 1) end
      end
      take_locks(request, needs, host)
      local waited = now - request.since
      reserve(request, 'needs', lanes[request.lane], 'since', now, 'waited', waited > 0 and waited)
      leave_wait_queue(request)
      end_turn(request, true)
      wake_for_lock(request)
      return true
    end
    local hosted = per_host_needs(needs)[1]
    if hosted and tonumber(request.passed or 0) < PASSES then
      patient[#patient + 1] = {request = request, lock = hosted.lock}
    elseif heads[1] then
      earmark(request, needs, earmarks)
    end
  end
end

-- Reserve free slots here: a newcomer could otherwise take one before the woken job runs.
-- Returns true if there is more than one script may do. The reconciler then goes on with it.
local grants_left = 40
local function hand_over()
  while grants_left > 0 do
    if not grant_next() then return false end
    grants_left = grants_left - 1
  end
  call('ZADD', key('timers'), now, 'lock:more')
  return true
end

local function give_back(request)
  if request.state == 'lapsed' then return end
  for _, need in ipairs(needs_of(request)) do
    local name, labels = need.lock.name, return_slots(request, need)
    if name == request.key then
      call('ZREM', key('held_keys'), request.id)
    else
      record_use(name, request, need.n)
      remember_use(name, request, need.n, labels)
    end
    for _, label in ipairs(labels) do record_use(name .. '|' .. label, request, 1) end
  end
  for _, lane in ipairs(request.key and call('HKEYS', key('lanes')) or {}) do recall(lane, request.key) end
end

local function lapse(request)
  give_back(request)
  set_state(request, 'lapsed', nil, 'slot', false, 'slots', false, 'host', false, 'since', now)
  hand_over()
end

local function discard(request)
  if request.state == 'waiting' then
    leave_wait_queue(request)
    end_turn(request, false)
  else
    give_back(request)
  end
  delete_request(request)
  hand_over()
end

-- `field` is 'lock_request' or 'hold'. A running function keeps its slot, whatever becomes of its job.
local function let_go(job, field)
  if not job[field] then return end
  local request = load_request(job[field])
  unset(job, field)
  if request and request.state ~= 'running' then discard(request) end
end

local function let_go_of_all(job)
  let_go(job, 'lock_request')
  let_go(job, 'hold')
  if job.stranded then
    call('ZREM', key('stranded'), job.stranded)
    unset(job, 'stranded')
  end
end

-- The function has really stopped, or its lease has run out.
local function stop_running(request)
  local job = request.held_until and load_job(request.job)
  local in_hold = job and job.hold == request.id
  if in_hold and now < tonumber(request.held_until) then
    set_state(request, 'held', request.held_until, 'tool', request.held_as)
  else
    discard(request)
  end
  if in_hold then wake_for_lock(request) end
end
