--@include schedule questions
-- The ToolBox's locks. A request is one job's claim on all the locks of one call or hold. It is
--   waiting     in its lane's wait queue     reserved    granted, until the job comes to use it
--   confirming  granted, awaiting approval   running     granted, on a lease that the worker renews
--   held        granted, between the calls of a hold
--   lapsed      was reserved for too long; keeps its place, but is passed over until its job asks again
-- After every script no waiter is left that could run, so a newcomer who finds room overtakes nobody.

local function load_request(id)
  if not id then return nil end
  local request, size = read_hash(key('lock_request', id))
  request.id = id
  return size > 0 and request or nil
end

local function update_request(request, ...)
  local fields = {...}
  for i = 1, #fields, 2 do request[fields[i]] = fields[i + 1] end
  call('HSET', key('lock_request', request.id), ...)
end

-- Rises even if Redis loses its latest writes, which a plain counter would not.
local function next_in_sequence()
  local value = digits(math.max(tonumber(call('GET', key('sequence')) or 0) + 1, now_us))
  call('SET', key('sequence'), value, 'PX', WEEK)
  return value
end

-- A lock's capacity and slots are the catalog's, so that a deploy changes them for every waiter and worker at once.
local sizes = {}
local function sized(needs)
  local locks = cjson.decode(needs)
  for i, lock in ipairs(locks) do
    sizes[lock.name] = sizes[lock.name] or cjson.decode(call('HGET', key('locks'), lock.name) or cjson.encode(lock))
    locks[i] = sizes[lock.name]
  end
  return locks
end

local function locks_of(request)
  local locks = sized(request.needs)
  if request.key then table.insert(locks, 1, {name = request.key, capacity = 1}) end
  return locks
end

local function first_full(locks)
  for _, lock in ipairs(locks) do
    if call('HLEN', key('holders', lock.name)) >= lock.capacity then return lock end
  end
end

local function set_state(request, state, lapses_at, ...)
  update_request(request, 'state', state, ...)
  local timer = 'lock:' .. request.id
  if lapses_at then call('ZADD', key('timers'), lapses_at, timer) else call('ZREM', key('timers'), timer) end
end

-- Only the first waiter for a key is looked at, so that a busy key costs the same however many wait for it.
local function recall(lane, lock_key)
  local first = call('ZRANGE', key('key_waiters', lane, lock_key), 0, 0, 'WITHSCORES')
  if first[1] then call('ZADD', key('candidates', lane), first[2], first[1]) end
end

local function join_wait_queue(request)
  set_state(request, 'waiting')
  local lane = request.lane
  call('HSETNX', key('lanes'), lane, request.needs)
  call('ZADD', key('waiters', lane), request.place, request.id)
  call('ZADD', request.key and key('key_waiters', lane, request.key) or key('candidates', lane), request.place, request.id)
  if request.key then recall(lane, request.key) end
end

local function leave_wait_queue(request)
  call('ZREM', key('waiters', request.lane), request.id)
  call('ZREM', key('candidates', request.lane), request.id)
  if request.key then
    call('ZREM', key('key_waiters', request.lane, request.key), request.id)
    recall(request.lane, request.key)
  end
  if call('EXISTS', key('waiters', request.lane)) == 0 then call('HDEL', key('lanes'), request.lane) end
end

local function free_slot_name(lock)
  local taken = {}
  for _, name in ipairs(call('HVALS', key('holders', lock.name))) do taken[name] = true end
  for _, name in ipairs(lock.slots) do
    if not taken[name] then return name end
  end
end

local function wake_for_lock(job_id)
  local job = load_job(job_id)
  if job and job.parked == 'lock' then
    close_question(job, '{"outcome":"resolved"}')
    wake(job, true)
  end
end

-- Enter the request among the holders of its locks. The caller gives it its state.
local function take_locks(request)
  for _, lock in ipairs(locks_of(request)) do
    local slot = lock.slots and free_slot_name(lock)
    call('HSET', key('holders', lock.name), request.id, slot or '')
    if slot then update_request(request, 'slot', slot) end
  end
end

local function reserve(request, ...) set_state(request, 'reserved', now + policy().reservation, ...) end

local function first_that_can_run(lane)
  while true do
    local request = load_request(call('ZRANGE', key('candidates', lane), 0, 0)[1])
    if not (request and request.key and call('EXISTS', key('holders', request.key)) == 1) then return request end
    call('ZREM', key('candidates', lane), request.id)
  end
end

-- Reserve free slots here: a newcomer could otherwise take one before the woken job runs.
local function hand_over()
  while true do
    local first
    for lane, needs in pairs((read_hash(key('lanes')))) do
      local request = not first_full(sized(needs)) and first_that_can_run(lane)
      if request and (not first or tonumber(request.place) < tonumber(first.place)) then
        first = request
        first.needs = needs -- the newest definition of the tool, should a deploy have changed its group
      end
    end
    if not first then return end
    take_locks(first)
    reserve(first, 'needs', first.needs, 'since', now)
    leave_wait_queue(first)
    wake_for_lock(first.job)
  end
end

local function give_back(request)
  for _, lock in ipairs(cjson.decode(request.needs)) do call('HDEL', key('holders', lock.name), request.id) end
  if request.key then
    call('HDEL', key('holders', request.key), request.id)
    for _, lane in ipairs(call('HKEYS', key('lanes'))) do recall(lane, request.key) end
  end
end

local function lapse(request)
  give_back(request)
  request.slot = nil
  call('HDEL', key('lock_request', request.id), 'slot')
  set_state(request, 'lapsed')
  hand_over()
end

local function discard(request)
  if request.state == 'waiting' then leave_wait_queue(request) else give_back(request) end
  call('ZREM', key('timers'), 'lock:' .. request.id)
  call('DEL', key('lock_request', request.id))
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
  if in_hold then wake_for_lock(job.id) end
end

-- A lease is "request:run". A hold's request outlasts its runs, and news of an old one must not touch the next.
local function running_request(lease)
  local id, run = string.match(lease or '', '(.*):(.*)')
  local request = load_request(id)
  return request and request.state == 'running' and request.run == run and request
end

local function describe_holder(request)
  return {job_id = request.job, tool = request.tool, state = request.state, slot = request.slot,
    since = tonumber(request.since)}
end

local function holders_of(lock_name)
  local requests = {}
  for _, id in ipairs(call('HKEYS', key('holders', lock_name))) do requests[#requests + 1] = load_request(id) end
  table.sort(requests, function(a, b)
    if a.since ~= b.since then return tonumber(a.since) < tonumber(b.since) end
    return tonumber(a.place) < tonumber(b.place)
  end)
  return requests
end

-- Names the holders of the narrowest full lock: stopping any other would not let this job run.
local function open_lock_question(job, request, question_id, text, args_at)
  local asking, holders = {id = question_id, type = 'lock', choices = {'wait', 'cancel'}, args_at = args_at}, {}
  local full = first_full(locks_of(request))
  for _, holder in ipairs(full and holders_of(full.name) or {}) do
    if #holders < 20 then holders[#holders + 1] = describe_holder(holder) end
    if not asking.victim and holder.preemptible and holder.job ~= job.id then
      asking.victim, asking.choices[3] = holder.id, 'stop_other'
      if #holders == 20 then holders[20] = describe_holder(holder) end
    end
  end
  open_question(job, asking, text, holders)
end
