--@include schedule retention rules
--@defer admission
-- The other names of a job: its idempotency key, its debounce key, and the key of an input that equal ones may reuse.

local function aliased(alias)
  local id = alias and call('HGET', key('alias', alias), 'job')
  return id and load_job(id)
end

local function add_alias(job, alias, ...)
  call('DEL', key('alias', alias))
  call('HSET', key('alias', alias), 'job', job.id, ...)
  call('SADD', own_key(job, 'aliases'), alias)
end

local function add_idempotency_key(job, options)
  add_alias(job, options.idempotency, 'input', options.input_digest, 'options', options.options_digest)
  set(job, {idempotent = true})
end

local function add_aliases(job, options)
  if options.idempotency then add_idempotency_key(job, options) end
  if options.reuse then add_alias(job, options.reuse) end
  if options.debounce then add_alias(job, options.debounce) end
end

-- The job that a request already has; whether that is a conflict; and whether it stands in for a new one.
local function existing(options)
  if options.idempotency then
    local alias = call('HMGET', key('alias', options.idempotency), 'job', 'input', 'options')
    local job = alias[1] and load_job(alias[1])
    if job then return job, alias[2] ~= options.input_digest or (options.same_options and alias[3] ~= options.options_digest) end
  end
  local job = aliased(options.debounce)
  if job and not job.started_at and not FINAL[job.status] then return job, false, true end
  job = not options.fresh and aliased(options.reuse)
  if not job or job.cancel or job.ending or job.format ~= FORMAT then return nil end
  if job.status == 'completed' or not FINAL[job.status] then return job, false, true end
end

local function stand_in(job, options, input)
  if options.idempotency then add_idempotency_key(job, options) end
  if FINAL[job.status] then return options.idempotency and retain(job) end
  if not options.debounce then return end
  local rules = kind_rules(job.kind)
  admission().leave(job)
  put(job, '0', input)
  job.title, job.definition, job.version = options.title, rules.definition, rules.version
  emit(job, 'job.debounced', {})
  sleep(job, 'delay', math.min(now + options.delay, job.created_at + (options.max_delay or math.huge)))
end
