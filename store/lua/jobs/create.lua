--@include schedule retention journal
-- Store a new job, or name the one that an idempotency key or an equal input already has.
local OPEN = {'queued', 'running', 'waiting_lock', 'waiting_confirm', 'waiting_input', 'waiting'}

local function found(job, created) return {job = job, created = created} end

local function add_alias(job, alias, ...)
  call('DEL', key.alias(alias))
  call('HSET', key.alias(alias), 'job', job.id, ...)
  call('SADD', key.aliases(job.id), alias)
end

local function add_idempotency_key(job)
  if not A.idempotency then return end
  add_alias(job, A.idempotency, 'input', A.input_digest, 'options', A.options_digest)
  set(job, {idempotent = 1})
end

local parent
if A.token then
  parent = fenced_job()
  if not parent or parent.cancel then return 'stopped' end
end

-- The same call again, after its reply was lost.
if load_job(A.id) then return found(load_job(A.id), true) end

if A.idempotency then
  local alias = read_hash(key.alias(A.idempotency))
  local job = alias.job and load_job(alias.job)
  if job then
    if alias.input ~= A.input_digest or (A.same_options and alias.options ~= A.options_digest) then
      return {refused = 'conflict', job_id = job.id}
    end
    return found(job, false)
  end
end

if A.reuse and not A.fresh then
  local id = call('HGET', key.alias(A.reuse), 'job')
  local job = id and load_job(id)
  if job and not job.cancel and (job.status == 'completed' or not FINAL[job.status]) then
    add_idempotency_key(job)
    if A.idempotency and FINAL[job.status] then retain(job) end
    return found(job, false)
  end
end

if parent and number(parent, 'child_count') >= settings.max_children then return {refused = 'children'} end
if parent and number(parent, 'depth') >= settings.max_child_depth then return {refused = 'depth'} end
local unfinished = 0
for _, status in ipairs(OPEN) do unfinished = unfinished + call('ZCARD', key.index(status, 'all')) end
if unfinished >= settings.max_unfinished_jobs then return {refused = 'full'} end

local job = {id = A.id}
loaded[A.id] = job
set(job, {
  format = FORMAT, kind = A.kind, phase = A.phase, queue = A.queue, step = 1, state = '0', priority = A.priority,
  labels = A.labels, headers = A.headers, facets = A.facets, title = A.title, callback_url = A.callback_url, created_at = now, order = now_us,
})
if parent then
  set(job, {parent_id = parent.id, depth = number(parent, 'depth') + 1})
  set(parent, {child_count = call('RPUSH', key.children(parent.id), job.id)})
  write_journal(parent.id, A.position, A.entry)
end
call('HSET', key.states(job.id), '0', A.input)
call('RPUSH', key.checkpoints(job.id), cjson.encode({step = 0, state = '0', next_phase = A.phase, queue = A.queue, at = now}))
add_idempotency_key(job)
if A.reuse then add_alias(job, A.reuse) end
emit(job, 'job.created', {kind = job.kind, parent_id = job.parent_id})
if A.delay then sleep(job, 'delay', now + A.delay) else make_ready(job) end
return found(job, true)
