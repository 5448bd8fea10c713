-- The reconciler's tick: record it, and sort the timers that are due by the duty that acts on each.
-- Inputs: batch.
-- Replies: {more, next_in, locks, leases, deadlines, timers, shares}: the time until the next timer, and lists of ids,
--   each absent if empty.
--@include job clock
local hold_until, since = recovering()
call('HSET', key('clock'), 'tick', now, 'hold_until', hold_until or 0, 'since', since or now, 'lost', time_lost())
call('PEXPIRE', key('clock'), WEEK)
renew_shared_keys()

local function duty_for(id, when)
  if string.sub(id, 1, 5) == 'lock:' then return 'locks', string.sub(id, 6) end
  if string.sub(id, 1, 6) == 'admit:' then return 'shares', string.sub(id, 7) end
  local job = load_job(id)
  if not job then return 'timers', id end
  if job.format > FORMAT then return nil end -- for a newer reconciler
  if when == job.deadline then return not hold_until and 'deadlines', id end
  return job.token and 'leases' or 'timers', id
end

local due, found = call('ZRANGEBYSCORE', key('timers'), '-inf', now, 'WITHSCORES', 'LIMIT', 0, A.batch), {more = false}
for i = 1, #due, 2 do
  local duty, id = duty_for(due[i], tonumber(due[i + 1]))
  if duty then
    found[duty] = found[duty] or {}
    table.insert(found[duty], id)
    found.more = #due == 2 * A.batch
  end
end
local soonest = call('ZRANGEBYSCORE', key('timers'), '(' .. now_digits, '+inf', 'WITHSCORES', 'LIMIT', 0, 1)[2]
found.next_in = soonest and soonest - now
return found
