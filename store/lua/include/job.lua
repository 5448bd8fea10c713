--@defer format_1
-- A job's record, its status indexes and its events. The record is one JSON field of the job's hash.
local FINAL = {completed = true, partial_success = true, failed = true, canceled = true}
local FEED_LENGTH = '10000'

-- One table per job and script, so that no function works on a stale copy.
local loaded = {}
-- Job -> what is to be written beside its record: more fields of its hash, its events and its timer.
local changes = {}

local function load_job(id)
  if not loaded[id] then
    local stored = call('HGET', key('job', id), 'record')
    local job = stored and cjson.decode(stored) or format_1().read_format_1(id)
    if not job then return nil end
    job.id = id
    loaded[id] = job
  end
  return loaded[id]
end

local function changes_of(job)
  if not changes[job] then
    changes[job] = {fields = {}, events = {}}
    if job.format == 1 and format_1().move_format_1(job) then
      local due = job.token and now or job.wake_at
      changes[job].timer = job.deadline and math.min(job.deadline, due or job.deadline) or due
    end
  end
  return changes[job]
end

local function set(job, fields)
  changes_of(job)
  for name, value in pairs(fields) do job[name] = value end
end

local function unset(job, ...)
  changes_of(job)
  for _, name in ipairs({...}) do job[name] = nil end
end

local function add(job, field, amount) set(job, {[field] = (job[field] or 0) + (amount or 1)}) end

-- Write a field of the job's hash, such as a state.
local function put(job, field, value)
  local fields = changes_of(job).fields
  fields[#fields + 1] = field
  fields[#fields + 1] = value
end

-- When the reconciler is next to look at this job, or false for never.
local function set_timer(job, at) changes_of(job).timer = at or false end

-- A key that only some jobs have. Writers go through here, so that the key expires with its job.
local function own_key(job, name)
  if not (job.keys and job.keys[name]) then
    set(job, {keys = job.keys or {}})
    job.keys[name] = true
  end
  return key(name, job.id)
end

local function save(job, change)
  local id, events = job.id, change.events
  if change.timer then
    call('ZADD', key('timers'), change.timer, id)
  elseif change.timer == false then
    call('ZREM', key('timers'), id)
  end
  if events[1] then
    local length = call('RPUSH', key('events', id), unpack(events))
    if length > settings.max_events then call('LTRIM', key('events', id), -policy().max_events, -1) end
    if job.followed then publish(key('changed', id)) end
  end
  job.id = nil
  call('HSET', key('job', id), 'record', cjson.encode(job), unpack(change.fields))
  job.id = id
end

at_exit[#at_exit + 1] = function()
  for job, change in pairs(changes) do save(job, change) end
end

-- Whether this is the same write again, after its reply was lost.
local repeated = false

-- The job, if the caller still has its lease. A step numbers its writes, so that one that was held up on its way,
-- and has been sent again since, cannot undo a later one.
local function fenced_job()
  local job, sequence = load_job(A.job), tonumber(A.sequence)
  if not job or job.token ~= A.token or job.step ~= tonumber(A.step) or sequence < (job.sequence or 0) then return nil end
  repeated = sequence == job.sequence
  set(job, {sequence = sequence})
  return job
end

local function index_keys(job)
  local list = {unpack(job.label_keys or {})}
  list[#list + 1] = 'all'
  list[#list + 1] = 'kind:' .. job.kind
  if job.parent_id then list[#list + 1] = 'parent:' .. job.parent_id end
  return list
end

-- A final job that its parent keeps is indexed under its status and '+'.
-- So an index holds either only jobs that expire, and can expire with them, or none.
local function status_index(job) return job.status and job.status .. (job.kept and '+' or '') end

local function set_status(job, status, kept)
  local from = status_index(job)
  changes_of(job)
  job.status, job.kept = status, kept
  local to = status_index(job)
  if from == to then return end
  -- After a delay or a retry, the wait to start is counted from here.
  if from and to == 'queued' and not job.started_at then job.queued_at = now end
  for _, index_key in ipairs(index_keys(job)) do
    if from then call('ZREM', key('index', from, index_key), job.id) end
    call('ZADD', key('index', to, index_key), job.order, job.id)
  end
end

-- The event is stored in the job's own list. The feed of all jobs gives it its id, and only points at it.
-- One that is `notable` goes to the job's callback URL: true, or the data to send in place of `data`.
local function emit(job, event_type, data, notable)
  if type(data) == 'table' then data = next(data) and cjson.encode(data) or '{}' end
  local id = call('XADD', key('feed'), 'MAXLEN', '~', FEED_LENGTH, '*', job.id, '')
  local events = changes_of(job).events
  events[#events + 1] = '["' .. id .. '","' .. event_type .. '",' .. now_digits .. ',' .. data .. ']'
  if notable and job.callback_url then
    local head = cjson.encode({job_id = job.id, id = id, type = event_type, at = now, kind = job.kind,
      label_keys = job.label_keys})
    local event = merge(head, '{"data":' .. (notable == true and data or notable) .. '}')
    call('ZADD', key('webhooks'), now, cjson.encode({url = job.callback_url, attempts = 0, event = event}))
  end
end
