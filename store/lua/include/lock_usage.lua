-- Use over time: a hash for each hour, kept for a day, with the calls, busy time and waiting time of locks and slots.
local HOUR = 3600 * 1000

-- `name` is a lock, or a lock and a slot. `n` slots of it have been the request's since `request.since`.
local function record_use(name, request, n)
  local this_hour, since = math.floor(now / HOUR), tonumber(request.since)
  for hour = math.max(math.floor(since / HOUR), this_hour - 24), this_hour do
    local bucket = key('lock_usage', hour)
    local from = math.max(since, hour * HOUR)
    local busy = n * (math.min(now, (hour + 1) * HOUR) - from)
    if busy > 0 then call('HINCRBY', bucket, 'busy|' .. name, busy) end
    if hour < this_hour or call('HINCRBY', bucket, 'calls|' .. name, 1) == 1 then
      call('HSETNX', bucket, 'from|' .. name, from)
      call('PEXPIRE', bucket, (hour + 25) * HOUR - now)
    end
  end
  if request.waited then call('HINCRBY', key('lock_usage', this_hour), 'wait|' .. name, request.waited) end
end

-- For the dashboard's lanes. A list for each hour gets its expiry once, so most uses cost one command.
local function remember_use(name, request, n, labels)
  local KEPT, hour = 1000, math.floor(now / HOUR)
  local list = key('lock_uses', name, hour)
  local length = call('RPUSH', list, cjson.encode({job_id = request.job, tool = request.tool,
    since = tonumber(request.since), ['until'] = now, size = n > 1 and n or nil, slots = labels[1] and labels}))
  if length == 1 then call('PEXPIRE', list, (hour + 2) * HOUR - now) end
  if length > 1.2 * KEPT then call('LTRIM', list, -KEPT, -1) end
end
