-- In every script: its inputs by name, the time, key names, and the shape of the reply.
-- Users' JSON is only ever an opaque string here, since cjson rounds numbers and mistakes [] for {}.
local call = redis.call
local A = {}
for i = 1, #ARGV, 2 do A[ARGV[i]] = ARGV[i + 1] end

-- `skew` is how far workyard.testing has put the clock forward.
local time = call('TIME')
local now_us = time[1] * 1000000 + time[2] + (A.skew or 0)
local now = math.floor(now_us / 1000)
local now_digits = string.format('%d', now)
local WEEK = 7 * 24 * 3600 * 1000

local function key(name, a, b)
  local prefix = KEY_PREFIX[name]
  if not prefix then return JOB_PREFIX .. a .. ':' .. name end
  return a and prefix .. a .. (b and ':' .. b or KEY_SUFFIX[name] or '') or prefix
end

-- Over `maxmemory`, Redis stops a script only at its first write, and a delete is always allowed.
if A.past_limit then call('DEL', key('probe')) end

-- Only a hint to those who wait, so a user without the right to it must not stop a script half way.
local function publish(channel) redis.pcall('PUBLISH', channel, '') end

-- Records are changed in memory. These functions write them when the script ends, which saves most of its commands.
local at_exit = {}

-- `raw` is a list of strings that reach the caller as bytes.
local function reply(result, raw)
  for i = 1, #at_exit do at_exit[i]() end
  raw = raw or {}
  table.insert(raw, 1, result == nil and 'null' or cjson.encode(result))
  return raw
end

local function digits(number) return string.format('%d', number) end

local function read_hash(name)
  local flat, fields = call('HGETALL', name), {}
  for i = 1, #flat, 2 do fields[flat[i]] = flat[i + 1] end
  return fields, #flat / 2
end

-- Join two JSON objects that both have fields.
local function merge(a, b) return string.sub(a, 1, -2) .. ',' .. string.sub(b, 2) end

-- A little longer than asked, so that the next caller need not write.
local function keep_at_least(name, duration)
  if call('PTTL', name) < duration then call('PEXPIRE', name, math.ceil(duration * 1.01)) end
end

local function count(counter, amount) return call('HINCRBY', key('counters'), counter, amount or 1) end

-- So that a namespace that is no longer used leaves nothing but its catalog and its unfinished jobs.
local function renew_shared_keys()
  call('PEXPIRE', key('counters'), WEEK)
  call('PEXPIRE', key('feed'), WEEK)
end

-- The settings that the workers published. A producer's own count only until there are any.
-- The second value is the fleet's end hooks, as JSON, or false.
local fleet_policy, fleet_hooks
local function policy()
  if not fleet_policy then
    local stored = call('MGET', key('policy'), key('end_hooks'))
    fleet_policy, fleet_hooks = stored[1] and cjson.decode(stored[1]) or settings, stored[2]
  end
  return fleet_policy, fleet_hooks
end
