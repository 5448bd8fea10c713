-- Change what holds for a kind, or for one of its keys, over what its definition says.
-- Inputs: kind, key, changes (field -> its value, or false to take it back).
-- Replies: null. `refresh` then brings the kind's jobs in line.
--@include admission
local limits, field = key('limits', A.kind), A.key and 'key:' .. A.key or '*'
local own = cjson.decode(call('HGET', limits, field) or '{}')
local was_paused = own.paused
for name, value in pairs(cjson.decode(A.changes)) do own[name] = value or nil end

local function tally(name, amount)
  local total = call('HINCRBY', limits, name, amount)
  if total == 0 then call('HDEL', limits, name) end
  return total
end

local added = next(own) and call('HSET', limits, field, cjson.encode(own)) or -call('HDEL', limits, field)
local controls = tally('controls', added)
if controls > 0 then call('HSET', key('routes'), A.kind .. ' controlled', 1) else call('HDEL', key('routes'), A.kind .. ' controlled') end

-- For how long anything of the kind has been paused, which the time limits of its jobs' parents leave out.
if own.paused and not was_paused and tally('pauses', 1) == 1 then call('HSET', limits, 'paused_since', now) end
if was_paused and not own.paused and tally('pauses', -1) == 0 then
  tally('paused_for', now - call('HGET', limits, 'paused_since'))
  call('HDEL', limits, 'paused_since')
end

local work = {}
if A.key then
  for level = 0, settings.max_child_depth do review(A.kind, level .. ':' .. A.key) end
else
  work.shares = '0'
end
if was_paused and not own.paused then work.resume = '0' end
if own.paused and not was_paused or own.concurrency then work.started = '1 0' end
for name, cursor in pairs(work) do call('HSET', key('admission', A.kind), name, cursor) end
look_again(A.kind, nil, now)
