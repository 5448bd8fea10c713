--@include job rules

-- Store a job from `fields`, which have at least its id, kind, phase, queue and priority. The caller schedules it.
local function new_job(fields, input, order)
  local job, rules = fields, kind_rules(fields.kind)
  job.format, job.definition, job.version, job.step, job.state = FORMAT, rules.definition, rules.version, 1, '0'
  job.created_at, job.order = now, digits(order)
  loaded[job.id] = job
  put(job, '0', input)
  call('RPUSH', key('checkpoints', job.id), '{"step":0,"state":"0","next_phase":"' .. job.phase .. '","at":' .. now_digits .. '}')
  emit(job, 'job.created', '{"kind":"' .. job.kind .. (job.parent_id and '","parent_id":"' .. job.parent_id or '') .. '"}')
  return job
end
