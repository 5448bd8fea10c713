--@include schedule retention journal
--@defer locks questions children compensation checkpoints admission schedules end_hooks streams thread_turns
-- Every way that a job ends goes through `finish`.
local MAX_ERRORS = 200
-- The job is stopped until a person or a deploy puts something right, and is then to go on. So nothing is undone.
local STOPS = {DEFINITION_CHANGED = true, UNKNOWN_PHASE = true, NONDETERMINISTIC_PHASE = true}

local function log_error(job, fault, trace, state)
  local record = cjson.encode({
    timestamp = now, workflow_id = job.id, phase = job.phase, error_code = fault.code, error_message = fault.message,
    error_category = fault.category, stack_trace = trace, retry_count = job.attempts or 0,
    context_snapshot = {step = job.step, worker = job.worker, state = state},
  })
  if call('RPUSH', own_key(job, 'errors'), record) > MAX_ERRORS then call('LPOP', key('errors', job.id)) end
end

-- Returns nothing while compensations are left to run, and then how the job ends.
local function compensate(job, status, fault, stopped)
  if job.ending then
    if not job.skip_compensation or not fault then compensation().settle_compensation(job, fault) end
    if job.compensations > 0 and not job.skip_compensation then return compensation().next_compensation(job) end
    return compensation().end_compensation(job)
  end
  if fault and job.in_doubt and not stopped then
    checkpoints().add_note(job, 'A call to ' .. job.in_doubt .. ' was cut off. Whether it took effect is unknown, so it was not undone.')
    job.in_doubt = nil
  end
  if not fault or (job.compensations or 0) == 0 or job.skip_compensation then return status, fault end
  if not stopped then
    cascade(job)
    return compensation().begin_compensation(job, status, fault)
  end
  checkpoints().add_note(job, 'Nothing was undone. Retry the job to go on, or cancel it to run its compensations.')
  job.stopped = true
  return status, fault
end

local function finish(job, status, fault, stopped)
  if job.parked == 'paused' then call('ZREM', key('paused_jobs', job.kind), job.id) end
  -- A retry goes on with what is left of the wait.
  if job.parked == 'delay' or job.parked == 'timer' then set(job, {resume = {reason = job.parked, at = job.wake_at}}) end
  unschedule(job)
  if job.asking then questions().close_question(job, '{"outcome":"withdrawn"}') end
  if job.lock_request or job.hold or job.stranded then locks().let_go_of_all(job) end
  job.cancel = nil
  status, fault = compensate(job, status, fault, stopped or fault and STOPS[fault.code])
  if not status then return end
  set(job, {finished_at = now, error = fault})
  unset(job, 'timed_out', 'skip_compensation', 'last_token', 'claimed_at')
  set_status(job, status)
  emit(job, 'job.' .. status, {status = status, error = fault}, true)
  count('finished|' .. job.kind .. '|' .. status)
  if status == 'failed' and fault then count('new_failures|' .. job.kind .. '|' .. fault.code) end
  if job.stream then streams().end_stream(job) end
  if status == 'completed' and (job.signals or 0) > 0 then
    checkpoints().add_note(job, 'It ended with ' .. job.signals .. ' of its signals not received.')
  end
  renew_shared_keys()
  retain(job)
  if job.share then admission().leave(job) end
  if job.in_line then thread_turns().end_thread_turn(job) end
  if job.schedule then schedules().leave_schedule(job) end
  local _, hooks = policy()
  if hooks and not job.of_hook then end_hooks().start_end_hooks(job, hooks) end
  if job.parent_id then children().tell_parent(job) end
  publish(key('ended', job.id))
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
  -- `cancel_upto` is how many children go with it, even if it is retried before the cascade has reached them all.
  set(job, {cancel = reason, cancel_upto = job.child_count})
  if not job.token then return finish_canceled(job) end
  job.deadline = math.min(job.deadline, now + policy().cancel_grace)
  set_timer(job, math.min(job.deadline, tonumber(call('ZSCORE', key('timers'), job.id) or now)))
  emit(job, 'job.cancel_requested', {reason = reason})
  cascade(job)
end

-- The step's process is gone. `reason` is 'crash' if it died alone, 'lost' if its whole worker did, and 'drain' for
-- a worker that was asked to stop. A step that kills whole workers is rare, and a healthy one on them is not.
local function abandon(job, reason)
  if job.cancel then return finish_canceled(job) end
  local shown = reason == 'lost' and 'crash' or reason
  emit(job, 'phase.interrupted', {phase = job.phase, step = job.step, reason = shown, worker = job.worker})
  count('recovered|' .. shown)
  if reason ~= 'drain' then
    local field, setting = 'crashes', 'max_crashes'
    if reason == 'lost' then field, setting = 'losses', 'max_lost_workers' end
    local message = 'Phase "' .. job.phase .. '" lost its worker'
    add(job, field)
    if job[field] >= settings[setting] then
      return fail(job, 'WORKER_LOST', message .. ' ' .. job[field] .. ' times (WORKYARD_' .. string.upper(setting) ..
        '). It may be killing its own process or running out of memory.')
    end
    log_error(job, {code = 'WORKER_LOST', message = message .. ', and runs again.', category = 'transient'})
    add(job, 'attempts')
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
  emit(job, 'phase.interrupted', {phase = job.phase, step = job.step, reason = 'timeout'})
  if job.lock_request or job.hold then locks().let_go_of_all(job) end
  set(job, {timed_out = limit})
  add(job, 'timeouts')
  reset_attempts(job)
  make_ready(job, true)
end
