-- Cancel a job and its children. For a job that has failed, that is its live children, and what it has not undone.
-- Inputs: job, reason, skip_compensation, upgraded.
-- Replies: null for no such job, {refused = 'format'}, or {job}.
--@include finish changeable
local job = load_job(A.job)
if not job then return nil end
if needs_upgrade(job) or job.format > FORMAT then return {refused = 'format', job = job} end

if job.stopped and not A.skip_compensation then
  keep_for_ever(job)
  unset(job, 'stopped', 'finished_at', 'error')
  set_status(job, 'compensating')
  if job.parent_id and load_job(job.parent_id) then add(load_job(job.parent_id), 'open_children') end
end
if FINAL[job.status] then
  if job.status == 'failed' and job.child_count then
    set(job, {cancel_upto = job.child_count})
    cascade(job)
  end
elseif A.skip_compensation or not job.ending then
  set(job, {skip_compensation = A.skip_compensation})
  cancel(job, A.reason)
end
return {job = job}
