--@include schedule retention checkpoints
-- Send a failed, partial or canceled job on from a checkpoint.
-- With `child`, a retried parent's phase is sending on a child that was canceled with it.
local parent = A.child and fenced_job()
if A.child and (not parent or parent.cancel) then return 'stopped' end
local job = load_job(A.child or A.job)
if not job then return nil end
if not FINAL[job.status] or job.status == 'completed' then return {refused = 'status', job = job} end
if tonumber(job.format) > FORMAT then return {refused = 'format', job = job} end

local all, chosen = call('LRANGE', key.checkpoints(job.id), 0, -1)
local last = cjson.decode(all[#all])
for _, stored in ipairs(all) do
  local checkpoint = cjson.decode(stored)
  -- The checkpoint that ended the job leads nowhere.
  if checkpoint.next_phase and (not A.after_step or checkpoint.step == tonumber(A.after_step)) then chosen = checkpoint end
end
if not chosen then return {refused = 'checkpoint', job = job} end

keep_for_ever(job)
restore(job, chosen)
if chosen.step ~= last.step then
  set(job, {step = job.step + 1})
  -- Going back past a committed step makes its calls anew. A timeout's handler that ended the job does not count.
  if not (job.journal_id and not last.next_phase and chosen.step == cjson.decode(all[#all - 1]).step) then
    call('DEL', key.journal(job.id))
    unset(job, 'journal_id')
  end
end
unset(job, 'finished_at', 'error', 'retries', 'rollbacks', 'crashes', 'spent', 'canceled_with_parent')
set(job, {first_step = job.step})
set_status(job, 'queued')
emit(job, 'job.retried', {after_step = chosen.step, phase = job.phase})
make_ready(job)
return {job = job}
