-- Look again at shares whose rate has opened, or do one batch of what a change to a kind's limits has left to do.
-- Inputs: ids ("KIND:SHARE", or "KIND:" for the kind), changed (its definition has, so look at all its shares), batch.
-- Replies: whether a kind has more to do.
--@include admission
local STARTED = {'running', 'compensating', 'waiting', 'waiting_lock', 'waiting_confirm', 'waiting_input'}
local work = {}

-- Each takes a cursor, and returns the next one or nothing.
local function each_after(name, order, act)
  local ids = call('ZRANGEBYSCORE', name, '(' .. order, '+inf', 'WITHSCORES', 'LIMIT', 0, A.batch)
  local last = ids[1] and digits(tonumber(ids[#ids]))
  for _, id in ipairs(last and call('ZRANGEBYSCORE', name, '(' .. order, last) or {}) do act(load_job(id), id) end
  return last
end

-- Started jobs count against a limit that is new, and a running one must not go straight on while it is paused.
function work.started(kind, cursor)
  local index, order = string.match(cursor, '(%d+) (%d+)')
  local last = each_after(key('index', STARTED[tonumber(index)], 'kind:' .. kind), order, function(job)
    if not job or job.format ~= FORMAT or not job.started_at then return end
    if job.token and limits_of(kind, job.key).paused then set(job, {pausing = true}) end
    if not job.share and limits_of(kind, job.key).concurrency then
      join_share(job)
      count_as_active(job)
    end
  end)
  return last and index .. ' ' .. last or STARTED[index + 1] and index + 1 .. ' 0'
end

function work.resume(kind, cursor)
  return each_after(key('paused_jobs', kind), cursor, function(job, id)
    if job and job.parked == 'paused' and limits_of(kind, job.key).paused then return end
    call('ZREM', key('paused_jobs', kind), id)
    if job and job.parked == 'paused' then wake(job) end
  end)
end

function work.shares(kind, cursor)
  local page = call('ZSCAN', key('shares', kind), cursor, 'COUNT', A.batch)
  for i = 1, #page[2], 2 do take_turn(kind, page[2][i]) end
  return page[1] ~= '0' and page[1]
end

local function go_on(kind)
  if A.changed then call('HSET', key('admission', kind), 'shares', '0') end
  for _, name in ipairs({'started', 'resume', 'shares'}) do
    local cursor = call('HGET', key('admission', kind), name)
    if cursor then
      cursor = work[name](kind, cursor)
      if cursor then call('HSET', key('admission', kind), name, cursor) else call('HDEL', key('admission', kind), name) end
      look_again(kind, nil, now)
      return true
    end
  end
  for rank = 0, 2 do release(kind, rank) end
end

local more = false
for _, id in ipairs(cjson.decode(A.ids)) do
  local kind, share = string.match(id, '([^:]*):(.*)')
  call('ZREM', key('timers'), 'admit:' .. id)
  if share == '' then more = go_on(kind) or more else review(kind, share) end
end
return more
