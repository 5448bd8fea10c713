-- The small writes of a running step.
-- Inputs: the step's fence; a journal entry: field, entry; an event: event, data; usage; compensation; progress;
--   a page of the scratch: page, page_name; long arguments: args_at, args; the messages for its thread: turn;
--   how a model's call ended: model_call.
-- Replies: 'stopped', or {now, refusals (the 429s that the job has had in a row)}.
--@include journal
--@defer compensation model_limits budgets
local job = fenced_job()
if not job then return 'stopped' end
if repeated then return {now = now} end

if A.field then write_journal(job, A.field, A.entry) end
if A.usage then
  job.usage = job.usage or {}
  for name, amount in pairs(cjson.decode(A.usage)) do
    job.usage[name] = (job.usage[name] or 0) + amount
    count('usage|' .. job.kind .. '|' .. name, amount)
  end
end
if A.model_call then
  local ended = cjson.decode(A.model_call)
  model_limits().end_model_call(job, ended)
  if job.budgets then budgets().spend(job, ended.call, ended.cost or 0) end
end
if A.compensation then compensation().add_compensation(job, A.compensation) end
if A.page then call('HSET', own_key(job, 'scratch'), A.page_name or job.step, A.page) end
if A.args then put(job, A.args_at, A.args) end
if A.turn then put(job, 'turn', A.turn) end
if A.event then emit(job, A.event, A.data) end
job.progress = A.progress or job.progress
return {now = now, refusals = job.model_refusals}
