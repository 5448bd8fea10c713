-- A job's record, its indexes and its events.
local FINAL = {completed = true, partial_success = true, failed = true, canceled = true}
local FEED_LENGTH = 10000

-- One table per job and script, so that no function works on a stale copy.
local loaded = {}

local function load_job(id)
  if not loaded[id] then
    local job, size = read_hash(key.job(id))
    if size == 0 then return nil end
    job.id = id
    loaded[id] = job
  end
  return loaded[id]
end

-- The job, if the caller still has its lease.
local function fenced_job()
  local job = load_job(A.job)
  if job and job.token == A.token then return job end
end

local function set(job, fields)
  local names = changed[job] or {}
  changed[job] = names
  for name, value in pairs(fields) do
    if type(value) == 'number' then value = digits(value) end
    if job[name] ~= value then job[name], names[name] = value, true end
  end
end

local function unset(job, ...)
  local names = changed[job] or {}
  changed[job] = names
  for _, name in ipairs({...}) do
    if job[name] then job[name], names[name] = nil, true end
  end
end

local function number(job, field) return tonumber(job[field] or 0) end

local function facets(job)
  local list = job.facets and cjson.decode(job.facets) or {}
  list[#list + 1] = 'all'
  list[#list + 1] = 'kind:' .. job.kind
  if job.parent_id then list[#list + 1] = 'parent:' .. job.parent_id end
  return list
end

-- Indexes are split by shelf, which is the status or, for a final job that its parent keeps, the status and '+'.
-- So an index holds either only jobs that expire, and can expire with them, or none.
local function shelve(job, shelf)
  if job.shelf == shelf then return end
  for _, facet in ipairs(facets(job)) do
    if job.shelf then call('ZREM', key.index(job.shelf, facet), job.id) end
    call('ZADD', key.index(shelf, facet), job.order, job.id)
  end
  set(job, {shelf = shelf})
end

local function set_status(job, status)
  if job.status == status then return end
  set(job, {status = status})
  shelve(job, status)
end

local function emit(job, event_type, data, notable)
  if type(data) == 'table' then data = next(data) and cjson.encode(data) or '{}' end
  local body = '{"type":"' .. event_type .. '","at":' .. digits(now) .. ',"data":' .. data .. '}'
  local id = call('XADD', key.feed(), 'MAXLEN', '~', FEED_LENGTH, '*', job.id, body)
  local event = merge('{"id":"' .. id .. '"}', body)
  if call('RPUSH', key.events(job.id), event) > settings.max_events then call('LPOP', key.events(job.id)) end
  call('PUBLISH', key.changed(job.id), '')
  if notable and job.callback_url then
    local delivery = {url = job.callback_url, attempts = 0, event = merge('{"job_id":"' .. job.id .. '"}', event)}
    call('ZADD', key.webhooks(), now, cjson.encode(delivery))
  end
end
