--@include job
-- A tool's rate, from the inputs `tool` or `rate` (its name), `calls`, `period` and `cost`. Bookings give each call its turn.
-- Starts are what the rate limits, since calls that were booked apart can bunch up again behind a slot or a person.
local function bookings() return key('rate', A.rate or A.tool) end
local function starts() return key('rate', A.rate or A.tool, 'starts') end

-- With costs, a member begins with the running total, so the cost of any stretch is a difference of two.
local function weighed_at(name, rank)
  local found = call('ZRANGE', name, rank, rank, 'WITHSCORES')
  local total, cost = string.match(found[1] or '0+0', '^(%d+)%+(%d+)')
  return tonumber(total), tonumber(cost), tonumber(found[2] or 0)
end

-- Never before the latest, or cheap calls would starve a dear one.
local function next_weighed_opening(name)
  local total, _, latest = weighed_at(name, -1)
  local low, high = 0, call('ZCARD', name)
  while low < high do -- how many of the oldest must leave the period
    local middle = math.floor((low + high) / 2)
    local its_total, its_cost = weighed_at(name, middle)
    if total - its_total + its_cost + A.cost <= tonumber(A.calls) then high = middle else low = middle + 1 end
  end
  return math.max(now, latest, low > 0 and select(3, weighed_at(name, low - 1)) + A.period or 0)
end

local function next_opening(name)
  call('ZREMRANGEBYSCORE', name, '-inf', now - A.period)
  if A.cost then return next_weighed_opening(name) end
  local earlier = call('ZREVRANGE', name, A.calls - 1, A.calls - 1, 'WITHSCORES')[2]
  return math.max(now, earlier and earlier + A.period or 0)
end

local function count_against_rate(name, member, at)
  if A.cost then member = string.format('%016.0f+%s+%s', weighed_at(name, -1) + A.cost, A.cost, member) end
  call('ZADD', name, at, member)
  keep_at_least(name, at - now + A.period)
end

-- Or a canceled batch would hold up new calls for as long as it would have taken.
local function drop_abandoned_bookings()
  for _ = 1, 500 do
    local last = call('ZREVRANGEBYSCORE', bookings(), '+inf', now + 1, 'LIMIT', 0, 1)[1]
    if not last then return true end
    local job = load_job(string.match(last, '([^+:]+):'))
    if job and not FINAL[job.status] then return true end
    call('ZREM', bookings(), last)
  end
end

local function booked_for(job)
  local at = call('HGET', key('journal', job.id), 'rate:' .. A.field)
  return at and tonumber(at)
end

local function book(job)
  -- With more to drop than one script may, the job comes back at once to go on with that.
  if not drop_abandoned_bookings() then return now + 1 end
  local at = math.max(next_opening(bookings()), next_opening(starts()))
  count_against_rate(bookings(), job.id .. ':' .. A.token .. ':' .. A.step .. ':' .. A.field, at)
  job.journal = true
  call('HSET', own_key(job, 'journal'), 'rate:' .. A.field, digits(at))
  return at
end

-- Count a call that is to begin now. Or return why it cannot, as a reply.
local TIMER_JITTER = 1000
local function start_call(job)
  local opens = next_opening(starts())
  if opens > now then
    -- An earlier call's timer fired a moment late, which should not cost this one its turn.
    if opens - (booked_for(job) or 0) <= TIMER_JITTER then return {pause = opens - now} end
    return {refused = 'rate', at = book(job)}
  end
  count_against_rate(starts(), A.run, now)
  call('HDEL', key('journal', job.id), 'rate:' .. A.field)
end
