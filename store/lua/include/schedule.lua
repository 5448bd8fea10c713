--@include job
-- An unfinished job is in exactly one of three places: ready (`list`), running (`token`) or parked (`parked`).
local RANK = {high = 0, normal = 1, low = 2}

local function unschedule(job)
  if job.list then
    call('ZREM', key.ready(job.list), job.id)
    if call('EXISTS', key.ready(job.list)) == 0 then call('HDEL', key.lists(), job.list) end
  end
  if job.token then call('ZREM', key.leases(), job.id) end
  if job.parked then call('ZREM', key.timers(), job.id) end
  if job.parked == 'children' then call('DEL', key.awaited(job.id)) end
  if job.clock_from then
    call('ZREM', key.deadlines(), job.id)
    set(job, {spent = number(job, 'spent') + now - job.clock_from})
  end
  unset(job, 'list', 'token', 'parked', 'clock_from', 'limit', 'deadline')
end

-- Count time against the job's own limit from now on, and set the nearer of that and the phase's deadline.
local function start_clock(job, phase_limit)
  local left, limit = phase_limit, 'phase'
  if job.time_limit and not job.timed_out then
    local job_left = job.time_limit - number(job, 'spent')
    if not left or job_left < left then left, limit = job_left, 'job' end
  end
  if not left then return end
  set(job, {clock_from = now, limit = limit, deadline = now + left})
  call('ZADD', key.deadlines(), now + left, job.id)
end

local function make_ready(job, urgent)
  unschedule(job)
  local fresh = not job.started_at or job.status == 'queued'
  -- Started jobs outrank new ones, or under a backlog each next phase would go to the back of the line.
  local level = urgent and 0 or (fresh and 4 or 1) + RANK[job.priority]
  local list = job.queue .. ':' .. digits(level)
  call('ZADD', key.ready(list), now, job.id)
  call('HSETNX', key.lists(), list, '')
  set(job, {list = list})
  set_status(job, fresh and 'queued' or 'running')
  woken[#woken + 1] = {
    job = job.id, kind = job.kind, step = tonumber(job.step), phase = job.phase, queue = job.queue,
    level = level, ready_at = now, route = call('HGET', key.routes(), job.kind) or '[]',
  }
end

local function park(job, reason, status, wake_at)
  unschedule(job)
  set(job, {parked = reason})
  set_status(job, status)
  if wake_at then call('ZADD', key.timers(), wake_at, job.id) end
end

-- The job's limit runs through its own timers, but not before its start or while it waits for a tool.
local function sleep(job, reason, wake_at)
  park(job, reason, 'waiting', wake_at)
  if reason ~= 'delay' and reason ~= 'rate' then start_clock(job) end
  emit(job, 'job.waiting', {reason = reason, ['until'] = wake_at})
end

local function close_question(job, outcome)
  if not job.asking then return end
  local asking = cjson.decode(job.asking)
  unset(job, 'asking', 'question', 'question_text')
  emit(job, 'question.closed', merge(cjson.encode({question_id = asking.id, type = asking.type}), outcome),
    asking.type ~= 'lock')
end

-- `asking` is what scripts need to know, and `text` is the prompt, tool and arguments as JSON.
local function open_question(job, asking, text, holders)
  local question = merge(text, cjson.encode({
    id = asking.id, type = asking.type, choices = asking.choices, expires_at = asking.expires_at,
    holders = holders and holders[1] and holders or nil,
  }))
  set(job, {asking = cjson.encode(asking), question = question, question_text = text})
  emit(job, 'question.opened', question, asking.type ~= 'lock')
end

local function wake(job, urgent)
  local reason = job.parked
  make_ready(job, urgent)
  emit(job, 'job.woken', {reason = reason})
end
