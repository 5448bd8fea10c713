--@include finish
-- Find ready steps whose message is lost, without mistaking those deep in a backlog for them.
-- A step is lost if it is 2 s old and older than every message on its list, at two looks 1 s apart.
local AGE, SECOND_LOOK, PEEK = 2000, 1000, 16
local batch, full = tonumber(A.batch), false

local fleet
local function live_workers()
  if not fleet then
    fleet = {}
    for _, name in ipairs(call('ZRANGEBYSCORE', key.heartbeats(), now, '+inf')) do
      local info = call('HGET', key.workers(), name)
      if info then fleet[#fleet + 1] = cjson.decode(info) end
    end
  end
  return fleet
end

local function contains(list, value)
  for _, item in ipairs(list) do
    if item == value then return true end
  end
end

-- Celery drops a task that it does not know, so such a step would be published for ever.
local function fail_if_orphaned(job)
  local served = false
  for _, worker in ipairs(live_workers()) do
    local phases = worker.kinds[job.kind]
    if phases and contains(phases, job.phase) then return false end
    served = served or phases
  end
  if not served or tonumber(job.format) > FORMAT then return false end
  fail(job, 'UNKNOWN_PHASE', 'No live worker of kind "' .. job.kind .. '" has the phase "' .. job.phase ..
    '". Deploy one that does, then retry the job.')
  return true
end

local function is_served(queue)
  for _, worker in ipairs(live_workers()) do
    if contains(worker.queues, queue) then return true end
  end
end

local function lost_before(queue, level)
  local cutoff = now - AGE
  local list = key.broker(level == '0' and queue or queue .. LEVEL_SEPARATOR .. level)
  -- Several, because publishers that race push slightly out of order.
  for _, message in ipairs(call('LRANGE', list, -PEEK, -1)) do
    cutoff = math.min(cutoff, tonumber(string.match(message, '"workyard_ready_at": ?(%d+)') or cutoff))
  end
  return cutoff
end

local function each_ready_before(list, cutoff, act)
  local ids = call('ZRANGEBYSCORE', key.ready(list), '-inf', '(' .. digits(cutoff), 'LIMIT', 0, batch)
  for _, id in ipairs(ids) do
    local job = load_job(id)
    if job then act(job) else call('ZREM', key.ready(list), id) end
  end
  return #ids == batch
end

for list, look in pairs((read_hash(key.lists()))) do
  local looked_at, earlier_cutoff = string.match(look, '(%d+) (%d+)')
  if not looked_at or now - looked_at >= SECOND_LOOK then
    local queue, level = string.match(list, '(.*):(%d)')
    local cutoff = lost_before(queue, level)
    local more = looked_at and each_ready_before(list, math.min(cutoff, tonumber(earlier_cutoff)), function(job)
      if fail_if_orphaned(job) then return end
      count('recovered|lost_message')
      make_ready(job, true)
    end)
    -- A removed phase may have had a queue of its own, where its message now lies unread.
    if not is_served(queue) then each_ready_before(list, now - AGE - SECOND_LOOK, fail_if_orphaned) end
    if call('EXISTS', key.ready(list)) == 0 then
      call('HDEL', key.lists(), list)
    elseif not more then
      call('HSET', key.lists(), list, digits(now) .. ' ' .. digits(cutoff))
    end
    full = full or more
  end
end
return full or false
