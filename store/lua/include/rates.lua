--@include job
-- A tool's rate, from the inputs `tool`, `calls` and `period`. Bookings give each call its turn. Starts are what
-- the rate limits, since calls that were booked apart can bunch up again behind a slot, a person or an outage.
local function bookings() return key('rate', A.tool) end
local function starts() return key('rate', A.tool, 'starts') end

local function next_opening(name)
  call('ZREMRANGEBYSCORE', name, '-inf', now - A.period)
  local earlier = call('ZREVRANGE', name, A.calls - 1, A.calls - 1, 'WITHSCORES')[2]
  return math.max(now, earlier and earlier + A.period or 0)
end

local function count_against_rate(name, member, at)
  call('ZADD', name, at, member)
  keep_at_least(name, at - now + A.period)
end

-- Or a canceled batch would hold up new calls for as long as it would have taken.
local function drop_abandoned_bookings()
  for _ = 1, 500 do
    local last = call('ZREVRANGEBYSCORE', bookings(), '+inf', now + 1, 'LIMIT', 0, 1)[1]
    if not last then return true end
    local job = load_job(string.match(last, '^[^:]+'))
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
