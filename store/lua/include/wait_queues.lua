--@include requests capacities
-- Waiters with the same needs, apart from a key, share a lane: a queue in the order of their `place`.

-- For order="fair", a place is a round and then a count of arrivals. A job's key has one slot's worth in each round.
-- A lock's `turns` holds each key's next round, the round being served (as ''), and the count (as '#', negated).
local ROUND = 2 ^ 22

local function end_turn(request, served)
  if not request.turns then return end
  local turns, round = key('fair_rounds', request.turns), math.floor(request.place / ROUND)
  if served then
    call('ZADD', turns, 'GT', math.max(round, 0), '')
    call('ZREMRANGEBYSCORE', turns, 0, '(' .. digits(round))
  else
    -- Or a canceled batch would keep its key at the back for as long as it would have taken.
    call('ZADD', turns, 'XX', 'INCR', -(request.size or 1), request.turn_key)
  end
  call('PEXPIRE', turns, WEEK)
end

-- Its first lock with an order of its own decides. One level of priority is worth `ageing` milliseconds of waiting.
local function assign_place(request, needs, job)
  local arrival = next_in_sequence()
  for _, need in ipairs(needs) do
    if need.lock.order == 'priority' then
      local level = job.priority == 'high' and -1 or job.priority == 'low' and 1 or 0
      return update_request(request, 'place', digits(arrival + level * need.lock.ageing * 1000))
    elseif need.lock.order == 'fair' then
      local turns, turn_key = key('fair_rounds', need.lock.name), 'key:' .. (job.key or '')
      local rounds = call('ZMSCORE', turns, '', turn_key)
      local round = math.max(tonumber(rounds[1] or 0), tonumber(rounds[2] or 0))
      call('ZADD', turns, round + (request.size or 1), turn_key)
      local place = round * ROUND + -call('ZINCRBY', turns, -1, '#') % ROUND
      call('PEXPIRE', turns, WEEK)
      return update_request(request, 'place', digits(place), 'arrival', arrival, 'turns', need.lock.name, 'turn_key', turn_key)
    end
  end
  update_request(request, 'place', arrival)
end

-- The index of the waiter that is next among these. Rounds compare only with those of the same lock, so the first in
-- each fair order stands against the others by its arrival. A place below 0 is from `stop_other`.
local function next_in_order(waiters)
  local firsts, best, best_time = {}, nil, math.huge
  for i, waiter in ipairs(waiters) do
    local order = waiter.turns or ''
    if not firsts[order] or tonumber(waiter.place) < tonumber(waiters[firsts[order]].place) then firsts[order] = i end
  end
  for _, i in pairs(firsts) do
    local place = tonumber(waiters[i].place)
    local time = place >= 0 and tonumber(waiters[i].arrival or '') or place
    if time < best_time then best, best_time = i, time end
  end
  return best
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

local function first_with_a_free_key(lane)
  while true do
    local request = load_request(call('ZRANGE', key('candidates', lane), 0, 0)[1])
    if not (request and request.key) or spare_capacity(needs_of(request)[1].lock) > 0 then return request end
    call('ZREM', key('candidates', lane), request.id)
  end
end

-- The lanes that need one of the same groups.
local function rival_lanes(needs)
  local lanes, rivals = nil, {}
  for _, need in ipairs(needs) do
    if need.lock.shared then
      lanes = lanes or read_hash(key('lanes'))
      for lane, theirs in pairs(lanes) do
        if string.find(theirs, '"' .. need.lock.name .. '"', 1, true) then rivals[lane] = true end
      end
    end
  end
  return rivals
end
