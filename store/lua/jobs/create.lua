-- Store new jobs of one kind, all or none. Where an idempotency key or an equal input already has a job, name that.
-- Inputs: kind, revision (of the catalog entry that the inputs were checked against), phase, queue, jobs (their
--   options), inputs (a line each), check_room (store nothing, and ask whether this many would fit); for children: the
--   step's fence, field, entry, window (how many run at once), window_id.
-- Replies: 'stopped'; {refused, index, job_id}; or {now, queue, version, found}: [index, record] of each that is not new.
--@include children retention journal profiles
local OPEN = {'queued', 'running', 'waiting_lock', 'waiting_confirm', 'waiting_input', 'waiting', 'compensating'}
local wanted = cjson.decode(A.jobs)

local parent
if A.token then
  parent = fenced_job()
  if not parent or parent.cancel then return 'stopped' end
  if repeated and load_job(wanted[1].id) then return {now = now} end
end
local revision, definition, version = current_definition(A.kind)
if revision and revision ~= A.revision then return {refused = 'revision'} end

local function add_alias(job, alias, ...)
  call('DEL', key('alias', alias))
  call('HSET', key('alias', alias), 'job', job.id, ...)
  call('SADD', own_key(job, 'aliases'), alias)
end

local function add_idempotency_key(job, options)
  add_alias(job, options.idempotency, 'input', options.input_digest, 'options', options.options_digest)
  set(job, {idempotent = true})
end

-- The job that stands for this one, and whether that is a conflict.
local function existing(options)
  if options.idempotency then
    local alias = call('HMGET', key('alias', options.idempotency), 'job', 'input', 'options')
    local job = alias[1] and load_job(alias[1])
    if job then return job, alias[2] ~= options.input_digest or (options.same_options and alias[3] ~= options.options_digest) end
  end
  local id = options.reuse and not options.fresh and call('HGET', key('alias', options.reuse), 'job')
  local job = id and load_job(id)
  if not job or job.cancel or job.ending or job.format ~= FORMAT then return nil end
  if job.status == 'completed' or not FINAL[job.status] then return job, false, true end
end

-- The counter only rises, so it is a bound. The jobs are counted when it reaches the limit.
local function has_room(size)
  local bound = count('unfinished', size)
  if bound > size and bound <= settings.max_unfinished_jobs then return true end
  local unfinished = 0
  for _, status in ipairs(OPEN) do unfinished = unfinished + call('ZCARD', key('index', status, 'all')) end
  call('HSET', key('counters'), 'unfinished', unfinished + size)
  return unfinished + size <= settings.max_unfinished_jobs
end

local found, new = {}, 0
for i, options in ipairs(wanted) do
  local job, conflict, reused = existing(options)
  if conflict then return {refused = 'conflict', index = i, job_id = job.id} end
  options.existing, options.reused = job, reused
  if job then found[#found + 1] = {i, job} else new = new + 1 end
end
if parent and (parent.child_count or 0) + new > settings.max_children then return {refused = 'children'} end
if parent and (parent.depth or 0) >= settings.max_child_depth then return {refused = 'depth'} end
-- A parent with no child under way may always start more, or parents that fill the namespace would wait for ever.
local exempt = parent and (parent.open_children or 0) == 0
if new > 0 and not has_room(new + (A.check_room or 0)) and not exempt then return {refused = 'full', now = now} end
if A.check_room then return {now = now, found = found[1] and found} end

if parent and A.window then
  parent.windows = parent.windows or {}
  parent.windows[A.window_id] = parent.windows[A.window_id] or tonumber(A.window)
end
local queue = route_of(A.kind, A.phase) or A.queue
local checkpoint = cjson.encode({step = 0, state = '0', next_phase = A.phase, at = now})
local created = cjson.encode({kind = A.kind, parent_id = parent and parent.id})
local from = 1
for i, options in ipairs(wanted) do
  local to = string.find(A.inputs, '\n', from, true) or #A.inputs + 1
  local job = options.existing
  if not job then
    job = {
      id = options.id, format = FORMAT, kind = A.kind, definition = definition or '', version = tonumber(version or 1),
      phase = A.phase, queue = queue, step = 1, state = '0', priority = options.priority, label_keys = options.label_keys,
      headers = options.headers, title = options.title, callback_url = options.callback_url, created_at = now,
      order = digits(now_us + i - 1), label = options.label,
      on_parent_end = options.on_parent_end, window = A.window and A.window_id,
    }
    loaded[job.id] = job
    put(job, '0', string.sub(A.inputs, from, to - 1))
    call('RPUSH', key('checkpoints', job.id), checkpoint)
    if parent then
      job.parent_id, job.depth = parent.id, (parent.depth or 0) + 1
      parent.child_count = call('RPUSH', own_key(parent, 'children'), job.id)
      add(parent, 'open_children')
    end
    if options.idempotency then add_idempotency_key(job, options) end
    if options.reuse then add_alias(job, options.reuse) end
    emit(job, 'job.created', created)
    if options.delay then sleep(job, 'delay', now + options.delay) else admit(job, parent) end
  elseif options.reused and options.idempotency then
    add_idempotency_key(job, options)
    if FINAL[job.status] then retain(job) end
  end
  from = to + 1
end
if parent then write_journal(parent, A.field, A.entry) end
return {now = now, queue = queue, version = tonumber(version or 1), found = found[1] and found}
