--@include job deadlines
-- An unfinished job is in exactly one of three places: ready (`list`), running (`token`) or parked (`parked`).
local RANK = {high = 0, normal = 1, low = 2}
local COMPENSATING = '(compensating)'

-- The phase whose task runs the job's next step.
local function task_phase(job) return job.ending and COMPENSATING or job.phase end

-- The Celery lists that this script has entered among those in use.
local listed = {}

local function unschedule(job)
  changes_of(job)
  if job.list then
    call('ZREM', key('ready', job.list), job.id)
    if call('EXISTS', key('ready', job.list)) == 0 then listed[job.list] = call('HDEL', key('lists'), job.list) and nil end
  end
  if job.token or job.parked then set_timer(job, false) end
  if job.parked == 'children' then call('DEL', key('awaited', job.id)) end
  stop_clock(job)
  job.last_token = job.token or job.last_token
  job.list, job.unsent, job.parked, job.wake_at, job.signal = nil, nil, nil, nil, nil
  job.token, job.sequence, job.begun = nil, nil, nil
end

-- A phase's queue, and the template of the Celery message that begins a chain there.
local routes = {}
local function route_of(kind, phase)
  local name = kind .. ':' .. phase
  if not routes[name] then
    local route = call('HGET', key('routes'), name)
    local split = route and string.find(route, '\n', 1, true)
    routes[name] = split and {string.sub(route, 1, split - 1), string.sub(route, split + 1)} or {}
  end
  return routes[name][1], routes[name][2]
end

local function message_list(queue, level)
  return key('broker', level == 0 and queue or queue .. LEVEL_SEPARATOR .. level)
end

-- A template is a JSON array, in which every second item names what goes there. A number is added to the step's.
local templates = {}
local function fill(template, job, queue, level)
  local parts = templates[template] or cjson.decode(template)
  templates[template] = parts
  local values = {job = job.id, task = job.id .. '.' .. digits(job.step) .. '.' .. now_digits, queue = queue,
    level = digits(level), ready_at = now_digits}
  local message = {unpack(parts)}
  for i = 2, #parts, 2 do
    values[parts[i]] = values[parts[i]] or digits(job.step + parts[i])
    message[i] = values[parts[i]]
  end
  return table.concat(message)
end

local function is_new(job) return not job.started_at or job.status == 'queued' end

-- Started jobs outrank new ones, or under a backlog each next phase would go to the back of the line.
local function level_of(job) return (is_new(job) and 4 or 1) + RANK[job.priority] end

-- Store the step as ready, and push its message. With a `profile`, only workers of that profile get it.
local function make_ready(job, urgent, profile)
  unschedule(job)
  local queue, template = route_of(job.kind, task_phase(job))
  local level = urgent and 0 or level_of(job)
  job.queue = queue or job.queue
  queue = profile and '@' .. profile or job.queue
  job.list = queue .. ':' .. level
  call('ZADD', key('ready', job.list), now_digits, job.id)
  -- With no template, no worker has published this phase yet. The reconciler sends the message once one has.
  job.unsent = (template or '') == '' or nil
  if not job.unsent then call('LPUSH', message_list(queue, level), fill(template, job, queue, level)) end
  if not listed[job.list] then listed[job.list] = call('HSETNX', key('lists'), job.list, '') end
  set_status(job, job.ending and 'compensating' or is_new(job) and 'queued' or 'running')
end

local function park(job, reason, status, wake_at)
  unschedule(job)
  set(job, {parked = reason, wake_at = wake_at})
  if job.headers then job.wait = job.wait or {reason = reason, since = now} end -- for its trace
  set_status(job, status)
  if wake_at then set_timer(job, wake_at) end
end

local function sleep(job, reason, wake_at, signal)
  park(job, reason, job.ending and 'compensating' or 'waiting', wake_at)
  job.signal = signal
  -- The job's limit runs through its own timers and children, but not while it waits for others.
  if reason == 'timer' or reason == 'sleep' or reason == 'backoff' or reason == 'children' then start_clock(job) end
  if job.deadline then set_timer(job, math.min(job.deadline, wake_at or job.deadline)) end
  emit(job, 'job.waiting', {reason = reason, ['until'] = wake_at, signal = signal})
end

local function wake(job, urgent)
  local reason = job.parked
  make_ready(job, urgent)
  emit(job, 'job.woken', {reason = reason})
end
