-- Let a model call begin if its rates, its pause and the job's budgets allow. steps/record ends it.
-- Inputs: the step's fence; model, call, has_fallback; calls, calls_period; tokens, tokens_period, prompt (in tokens);
--   least, most (what the call can cost).
-- Replies: 'stopped'; {now} with at (ask again then), paused (until when) or refused; or {now, booked, allowed}.
--@include job model_limits
--@defer budgets
local job = fenced_job()
if not job or job.cancel then return 'stopped' end

local function dated(outcome)
  outcome.now = now
  return outcome
end

local allowed, meters, no
if job.budgets then
  allowed, no = budgets().allowance(job, tonumber(A.least), tonumber(A.most))
  if no then return dated(no) end
end
meters, no = admit_model_call(job, A.model, (read_hash(key('model', A.model))))
if no then return dated(no) end
if allowed then budgets().reserve(job, A.call, allowed) end
return dated({booked = begin_model_call(job, A.model, meters), allowed = allowed})
