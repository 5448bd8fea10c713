--@include finish checkpoints clock
-- Save a step's state as a checkpoint, and make the next step ready or end the job.
local BUCKETS = {5, 25, 100, 500, 2500, 10000, 60000, 600000}

local job = fenced_job()
if not job then return 'stopped' end
-- The phase may have returned early because it saw the cancel, so its state is not a checkpoint.
if job.cancel then
  finish_canceled(job)
  return 'canceled'
end
-- Past its deadline, whether or not a reconciler has noticed yet. Waiting out an outage is not the phase's fault.
if now > tonumber(job.deadline) and not recovering() then
  time_out(job)
  return 'stopped'
end

local step, duration, bucket = tonumber(job.step), now - job.claimed_at, 'inf'
if A.state then
  call('HSET', key.states(job.id), job.step, A.state)
  set(job, {state = job.step})
end
add_checkpoint(job, {step = step, phase = job.phase, state = job.state, next_phase = A.phase, queue = A.queue, at = now})
add_notes(job, A.notes)
if job.timed_out and not A.phase then
  -- The phase itself never finished, so a retry must still know which of its calls did.
  set(job, {journal_id = job.journal_id or job.step})
else
  call('DEL', key.journal(job.id))
  unset(job, 'journal_id')
end
let_go_of_all(job)
unset(job, 'retries', 'rollbacks', 'crashes', 'timed_out')
emit(job, 'phase.completed', {phase = job.phase, step = step, duration_ms = duration})

for _, bound in ipairs(BUCKETS) do
  if duration <= bound then
    bucket = digits(bound)
    break
  end
end
count('phase_ms|' .. job.kind .. '|' .. job.phase, duration)
count('phases|' .. job.kind .. '|' .. job.phase .. '|' .. bucket)

if A.phase then set(job, {step = step + 1, phase = A.phase, queue = A.queue}) end
if not A.phase then
  if A.output then call('HSET', key.states(job.id), 'output', A.output) end
  finish(job, A.status)
elseif A.after then
  sleep(job, 'timer', now + A.after)
else
  make_ready(job)
end
return 'committed'
