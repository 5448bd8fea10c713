-- In every script: its arguments by name, the time, and the shape of the reply.
-- Users' JSON is only ever an opaque string here, since cjson rounds numbers and mistakes [] for {}.
local call = redis.call
local A = {}
for i = 1, #ARGV, 2 do A[ARGV[i]] = ARGV[i + 1] end

local time = call('TIME')
local now_us = time[1] * 1000000 + time[2]
local now = math.floor(now_us / 1000)

-- The steps that this script made ready. The caller publishes a Celery message for each.
local woken = {}

-- Job -> the fields that this script changed. They are written at its end, which saves half of its commands.
local changed = {}

local function save(job, names)
  local values, removed = {}, {}
  for name in pairs(names) do
    if job[name] then
      values[#values + 1] = name
      values[#values + 1] = job[name]
    else
      removed[#removed + 1] = name
    end
  end
  if values[1] then call('HSET', key.job(job.id), unpack(values)) end
  if removed[1] then call('HDEL', key.job(job.id), unpack(removed)) end
end

local function reply(result, raw)
  for job, names in pairs(changed) do save(job, names) end
  -- `now` also keeps the table from being empty, which Lua's JSON encoders do not agree on.
  return {cjson.encode({now = now, result = result, woken = woken[1] and woken or nil}), raw}
end

local function digits(number) return string.format('%.0f', number) end

local function read_hash(name)
  local flat, fields = call('HGETALL', name), {}
  for i = 1, #flat, 2 do fields[flat[i]] = flat[i + 1] end
  return fields, #flat / 2
end

-- Join two JSON objects that both have fields.
local function merge(a, b) return string.sub(a, 1, -2) .. ',' .. string.sub(b, 2) end

local function keep_at_least(name, duration)
  if call('PTTL', name) < duration then call('PEXPIRE', name, duration) end
end

local function due(name, limit, by) return call('ZRANGEBYSCORE', name, '-inf', by or now, 'LIMIT', 0, limit) end

local WEEK = 7 * 24 * 3600 * 1000

local function count(counter, amount) call('HINCRBY', key.counters(), counter, amount or 1) end

-- So that a namespace that is no longer used leaves nothing but its catalog and its unfinished jobs.
local function renew_shared_keys()
  call('PEXPIRE', key.counters(), WEEK)
  call('PEXPIRE', key.feed(), WEEK)
end
