-- Find ready steps whose message is lost, without mistaking those deep in a backlog for them. A step's message is lost
-- if the step has been ready for 2 s, and is older than every message on its list. It looks twice, 1 s apart.
-- Steps on a list that nobody serves are sent to workers that have their phase.
-- Inputs: batch.
-- Replies: whether there is more to do.
--@include reroute
local AGE, SECOND_LOOK, PEEK = 2000, 1000, 16
local left = tonumber(A.batch)

local function is_served(queue)
  for _, profile in ipairs(live_profiles()) do
    if '@' .. profile.id == queue or contains(profile.queues, queue) then return true end
  end
end

local function lost_before(messages)
  local cutoff = now - AGE
  for _, message in ipairs(call('LRANGE', messages, -PEEK, -1)) do
    cutoff = math.min(cutoff, tonumber(string.match(message, '"workyard_ready_at": ?(%d+)') or cutoff))
  end
  return cutoff
end

-- Returns whether the batch was used up. `act` returns whether it moved the step.
local function each_ready_before(list, cutoff, act)
  for _, id in ipairs(call('ZRANGEBYSCORE', key('ready', list), '-inf', '(' .. digits(cutoff), 'LIMIT', 0, left)) do
    local job = load_job(id)
    if not job then call('ZREM', key('ready', list), id) end
    if not job or act(job) then left = left - 1 end
  end
  return left == 0
end

local function send_again(job)
  if job.unsent then
    local _, template = route_of(job.kind, task_phase(job))
    if (template or '') == '' then return reroute(job) end
  elseif best_profile(job) or not reroute(job) then
    count('recovered|lost_message')
  else
    return true
  end
  make_ready(job, not job.unsent)
  return true
end

local function look_at(list, earlier_cutoff)
  local queue, level = string.match(list, '(.*):(%d)')
  local messages, private = message_list(queue, tonumber(level)), string.sub(queue, 1, 1) == '@'
  local cutoff = lost_before(messages)
  if earlier_cutoff and each_ready_before(list, math.min(cutoff, earlier_cutoff), send_again) then return end
  local served = is_served(queue)
  if not served and each_ready_before(list, private and now or now - AGE - SECOND_LOOK, function(job)
    if not private then return reroute(job) end
    make_ready(job, level == '0')
    return true
  end) then return end
  if call('EXISTS', key('ready', list)) == 0 then
    call('UNLINK', messages) -- every message left is stale
    call('HDEL', key('lists'), list)
  else
    call('HSET', key('lists'), list, digits(now) .. ' ' .. digits(cutoff))
  end
end

for list, look in pairs((read_hash(key('lists')))) do
  local looked_at, earlier_cutoff = string.match(look, '(%d+) (%d+)')
  if left > 0 and (not looked_at or now - looked_at >= SECOND_LOOK) then look_at(list, tonumber(earlier_cutoff or '')) end
end
return left == 0
