--@include slots retention
-- Every way that a job ends goes through `finish`.
local MAX_ERRORS = 200

local function tell_parent(job)
  local parent = job.parent_id and load_job(job.parent_id)
  if not parent or call('SREM', key.awaited(parent.id), job.id) == 0 then return end
  local total = number(parent, 'awaiting')
  local done = total - call('SCARD', key.awaited(parent.id))
  -- One event per percent, so that a wide fan-out does not push the parent's other events out.
  if math.floor(100 * done / total) > math.floor(100 * (done - 1) / total) then
    emit(parent, 'children.progress', {done = done, total = total})
  end
  if done == total then wake(parent) end
end

local function finish(job, status, fault)
  unschedule(job)
  close_question(job, '{"outcome":"withdrawn"}')
  let_go_of_all(job)
  set(job, {finished_at = now, error = fault and cjson.encode(fault) or nil})
  unset(job, 'cancel', 'timed_out')
  set_status(job, status)
  emit(job, 'job.' .. status, {status = status, error = fault}, true)
  count('finished|' .. job.kind .. '|' .. status)
  retain(job)
  cascade(job)
  tell_parent(job)
  renew_shared_keys()
  call('PUBLISH', key.ended(job.id), '')
end

local function log_error(job, fault, trace, state)
  local record = cjson.encode({
    timestamp = now, workflow_id = job.id, phase = job.phase, error_code = fault.code, error_message = fault.message,
    error_category = fault.category, stack_trace = trace,
    retry_count = number(job, 'retries') + number(job, 'rollbacks') + number(job, 'crashes'),
    context_snapshot = {step = tonumber(job.step), worker = job.worker, state = state},
  })
  if call('RPUSH', key.errors(job.id), record) > MAX_ERRORS then call('LPOP', key.errors(job.id)) end
end

local function fail(job, code, message)
  local fault = {code = code, message = message, category = 'fatal'}
  log_error(job, fault)
  finish(job, 'failed', fault)
end

local function finish_canceled(job)
  finish(job, 'canceled', {code = 'USER_CANCELLATION', message = job.cancel, category = 'fatal'})
end

-- A running phase gets a moment to stop by itself. Then its deadline takes the lease away.
local function cancel(job, reason)
  if FINAL[job.status] or job.cancel then return end
  -- `doomed` is how many children go with it, even if it is retried before the cascade has reached them all.
  set(job, {cancel = reason, doomed = job.child_count})
  if not job.token then return finish_canceled(job) end
  call('ZADD', key.deadlines(), 'LT', now + settings.cancel_grace, job.id)
  emit(job, 'job.cancel_requested', {reason = reason})
  cascade(job)
end

-- The step's process is gone. `reason` is 'crash', or 'drain' for a worker that was asked to stop.
local function abandon(job, reason)
  if job.cancel then return finish_canceled(job) end
  emit(job, 'phase.interrupted', {phase = job.phase, step = tonumber(job.step), reason = reason, worker = job.worker})
  count('recovered|' .. reason)
  if reason == 'crash' then
    local crashes = number(job, 'crashes') + 1
    local message = 'Phase "' .. job.phase .. '" lost its worker'
    if crashes >= settings.max_crashes then
      return fail(job, 'WORKER_LOST', message .. ' ' .. digits(crashes) .. ' times (WORKYARD_MAX_CRASHES). ' ..
        'It may be killing its own process or running out of memory.')
    end
    log_error(job, {code = 'WORKER_LOST', message = message .. ', and runs again.', category = 'transient'})
    set(job, {crashes = crashes})
  end
  make_ready(job, true)
end

-- The deadline takes the lease away. If the workflow has its own answer to that, a worker runs it as this step.
local function time_out(job)
  if job.cancel then return finish_canceled(job) end
  local limit = job.limit
  local code, message = 'PHASE_TIMEOUT', 'Phase "' .. job.phase .. '" ran past its time limit.'
  if limit == 'job' then code, message = 'JOB_TIMEOUT', 'The job ran past its time limit in phase "' .. job.phase .. '".' end
  if job.timed_out or not job['handles_' .. limit] then return fail(job, code, message) end
  log_error(job, {code = code, message = message, category = 'recoverable'})
  emit(job, 'phase.interrupted', {phase = job.phase, step = tonumber(job.step), reason = 'timeout'})
  let_go_of_all(job)
  set(job, {timed_out = limit})
  unset(job, 'retries', 'rollbacks', 'crashes')
  make_ready(job, true)
end
