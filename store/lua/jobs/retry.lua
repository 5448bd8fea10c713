-- Send a failed, partial or canceled job on from a checkpoint, or run its failed compensations again.
-- Inputs: job, after_step, phase, max_cost, upgraded. Or, from a retried parent whose child was canceled with it: the
--   step's fence, child.
-- Replies: 'stopped', null for no such job, {refused, job}, or {job}.
--@include children retention compensation changeable
--@defer budgets artifact_versions schedules
local by_parent = A.child and fenced_job()
if A.child and (not by_parent or by_parent.cancel) then return 'stopped' end
local job = load_job(A.child or A.job)
if not job then return nil end
if not FINAL[job.status] or job.status == 'completed' then return {refused = 'status', job = job} end
if job.format > FORMAT or (needs_upgrade(job) and not by_parent) then return {refused = 'format', job = job} end
local parent = job.parent_id and load_job(job.parent_id)

local function reopen()
  keep_for_ever(job)
  unset(job, 'finished_at', 'error', 'spent', 'canceled_with_parent', 'stopped')
  reset_attempts(job)
  if A.max_cost then budgets().renew_budget(job, tonumber(A.max_cost)) end
  count('unfinished')
  -- It may now expire sooner than the sweep expects.
  if job.keys and job.keys.artifacts then artifact_versions().each_object(job.id, artifact_versions().doubt_object) end
  if parent then add(parent, 'open_children') end
end

if job.unsettled then
  if A.after_step or A.phase then return {refused = 'unsettled', job = job} end
  reopen()
  emit(job, 'job.retried', {phase = job.phase, compensating = true})
  resume_compensation(job, admit)
  return {job = job}
end

-- The parent starts such a child anew when it is retried, and then both would run.
local function is_of_undone_work()
  if not (parent and job.parent_step) then return false end
  for _, steps in ipairs(parent.redone or {}) do
    if steps[1] <= job.parent_step and job.parent_step <= steps[2] then return true end
  end
  return job.parent_step >= (parent.undone_from or math.huge)
end
if not by_parent and is_of_undone_work() then return {refused = 'parent', job = job} end

local all, chosen = call('LRANGE', key('checkpoints', job.id), 0, -1)
local last = cjson.decode(all[#all])
for _, stored in ipairs(all) do
  local checkpoint = cjson.decode(stored)
  -- The checkpoint that ended the job leads nowhere, and one after what was undone would build on it.
  local usable = checkpoint.next_phase and checkpoint.step < (job.undone_from or math.huge)
  if usable and (not A.after_step or checkpoint.step == tonumber(A.after_step)) then chosen = checkpoint end
end
if not chosen then return {refused = 'checkpoint', job = job} end
if job.undone_from and A.phase and A.phase ~= chosen.next_phase then return {refused = 'undone', job = job} end

reopen()
restore(job, chosen)
if job.undone_from and job.child_count then
  job.redone = job.redone or {}
  table.insert(job.redone, {chosen.step + 1, job.step})
end
local in_place = chosen.step == last.step and not job.undone_from
local phase = A.phase or in_place and job.phase or chosen.next_phase
if not in_place or phase ~= job.phase then
  -- Going back past a committed step makes its calls anew. A timeout's handler that ended the job does not count.
  local timed_out = job.journal_id and not last.next_phase and chosen.step == cjson.decode(all[#all - 1]).step
  if not timed_out or phase ~= job.phase then drop_journal(job) end
  job.step, job.resume, job.phase_chosen, job.progress, job.label = job.step + 1, nil, nil, nil, nil
end
local resume = job.resume
job.phase, job.first_step, job.undone_from, job.resume = phase, job.step, nil, nil
job.phase_chosen = A.phase and true or job.phase_chosen
set_status(job, 'queued')
emit(job, 'job.retried', {after_step = chosen.step, phase = job.phase})
local behind = job.schedule and schedules().join_schedule(job)
if resume and resume.at > now then
  sleep(job, resume.reason, resume.at)
elseif behind then
  park(job, 'overlap', 'queued')
else
  admit_child(job, parent)
end
return {job = job}
