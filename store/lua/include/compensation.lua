--@include schedule journal checkpoints
-- The calls that undo a job's work. While they run, newest first and one to a step, `ending` holds how the job ends.

-- `call_json` is an object with `tool`, `args` and `id`.
local function add_compensation(job, call_json)
  call('RPUSH', own_key(job, 'compensations'), merge('{"step":' .. (job.journal_id or job.step) .. '}', call_json))
  add(job, 'compensations')
end

local function next_compensation(job, begin)
  drop_journal(job)
  reset_attempts(job)
  unset(job, 'timed_out')
  add(job, 'step')
  begin = begin or make_ready
  begin(job)
end

local function begin_compensation(job, status, fault)
  local first = tonumber(string.match(call('LINDEX', key('compensations', job.id), 0), '%d+'))
  set(job, {ending = {status = status, fault = fault}, undone_from = math.min(first, job.undone_from or first)})
  emit(job, 'job.compensating', {count = job.compensations, error = fault})
  next_compensation(job)
end

-- The newest compensation has run, or has failed with `fault`.
local function settle_compensation(job, fault)
  local stored = call('RPOP', key('compensations', job.id))
  local tool = string.match(stored, '"tool":"([^"]*)"')
  add(job, 'compensations', -1)
  emit(job, 'job.compensated', {tool = tool, error = fault})
  if not fault then return end
  call('LPUSH', own_key(job, 'failed_compensations'), stored)
  job.ending.failures = (job.ending.failures or 0) + 1
  job.ending.cause = job.ending.cause or tool .. ': ' .. fault.message
end

-- The status and the error with which a job ends once no compensation is left to run.
local function end_compensation(job)
  local ending = job.ending
  unset(job, 'ending')
  drop_journal(job)
  if not ending.failures then return ending.status, ending.fault end
  job.unsettled = {status = ending.status, fault = ending.fault}
  return 'failed', {code = 'COMPENSATION_FAILED', category = 'fatal', message = ending.failures ..
    ' of the job\'s compensations failed, and `retry` runs them again. The first was ' .. ending.cause ..
    ' The job had ended with ' .. ending.fault.code .. ': ' .. ending.fault.message}
end

local function resume_compensation(job, begin)
  local failed, pending = key('failed_compensations', job.id), key('compensations', job.id)
  while call('LMOVE', failed, pending, 'LEFT', 'RIGHT') do add(job, 'compensations') end
  job.ending, job.unsettled = job.unsettled, nil
  next_compensation(job, begin)
end
