-- Take over one batch of what the first release left waiting or running, once none of its workers is alive.
-- Inputs: batch.
-- Replies: 'done', 'more', or 'blocked' while such a worker is alive.
--@include locks format_1 clock
local names = {'lanes_1', 'lock_timers_1', 'leases_1', 'deadlines_1', 'timers_1', 'lists_1', 'cascades_1'}
for i, name in ipairs(names) do names[i] = key(name) end

-- Both releases count the same holders, but its workers free a slot or a key without waking our waiters.
-- Looks at a batch of each lane's waiters from a place on, and returns the place to go on from, if any are left.
local function recall_from(place)
  local rest
  for _, lane in ipairs(call('HKEYS', key('lanes'))) do
    local ids = call('ZRANGEBYSCORE', key('waiters', lane), '(' .. place, '+inf', 'LIMIT', 0, A.batch)
    for i, id in ipairs(ids) do
      local lock_key, at = unpack(call('HMGET', key('lock_request', id), 'key', 'place'))
      if lock_key then recall(lane, lock_key) end
      if i == tonumber(A.batch) then rest = math.min(tonumber(at), rest or math.huge) end
    end
  end
  hand_over()
  return rest and digits(rest)
end

local mixed = call('HMGET', key('clock'), 'mixed_from', 'last_look_from')
if first_release_is_running() then
  call('HSET', key('clock'), 'mixed_from', recall_from(mixed[1] or 0) or 0, 'last_look_from', 0)
  keep_at_least(key('clock'), WEEK)
  return 'blocked'
end
if mixed[2] then
  local rest = recall_from(mixed[2])
  if rest then call('HSET', key('clock'), 'last_look_from', rest) else call('HDEL', key('clock'), 'last_look_from') end
  return 'more'
end
if call('EXISTS', unpack(names)) == 0 then return 'done' end
-- After an outage of Redis its workers seem dead, as ours do, until they have had a moment to renew.
if now < read_clock().hold_until then return 'blocked' end
local last = A.batch - 1
for _, name in ipairs(call('HKEYS', key('fleet_slots'))) do restock({name = name}, '') end

-- Locks come first, so that every waiter has its place before any job runs.
local lane = call('HRANDFIELD', key('lanes_1'))
if lane then
  for _, id in ipairs(call('ZRANGE', key('waiters_1', lane), 0, last)) do
    local request = load_request(id)
    call('ZREM', key('waiters_1', lane), id)
    if request and request.key then call('ZREM', key('key_waiters_1', lane, request.key), id) end
    if request and request.state == 'waiting' then join_wait_queue(request) end
  end
  if call('EXISTS', key('waiters_1', lane)) == 0 then
    call('UNLINK', key('candidates_1', lane))
    call('HDEL', key('lanes_1'), lane)
  end
  if call('EXISTS', key('lanes_1')) == 0 then hand_over() end
  return 'more'
end

local timers = call('ZPOPMIN', key('lock_timers_1'), A.batch)
for i = 1, #timers, 2 do call('ZADD', key('timers'), 'NX', timers[i + 1], 'lock:' .. timers[i]) end
if timers[1] then return 'more' end

-- Changing a job moves it, with its timer.
local function move_each(name, act)
  local ids = call('ZRANGE', name, 0, last)
  for _, id in ipairs(ids) do
    local job = load_job(id)
    if job and job.format == 1 then act(job) end
    call('ZREM', name, id)
  end
  return ids[1] ~= nil
end

for _, name in ipairs({'leases_1', 'deadlines_1', 'timers_1'}) do
  if move_each(key(name), changes_of) then return 'more' end
end
local list = call('HRANDFIELD', key('lists_1'))
if list then
  local queue, level = string.match(list, '(.*):(%d)')
  if not move_each(key('ready_1', list), function(job) make_ready(job, level == '0') end) then
    call('UNLINK', key('broker_1', level == '0' and queue or queue .. LEVEL_SEPARATOR .. level))
    call('HDEL', key('lists_1'), list)
  end
  return 'more'
end
for id in pairs((read_hash(key('cascades_1')))) do call('HSET', key('cascades'), id, 0) end
call('DEL', key('cascades_1'))
return 'done'
