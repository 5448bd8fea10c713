-- Look at a batch of a job's children, and note the unfinished ones as awaited.
-- Inputs: the step's fence; children, first (whether this batch begins the wait).
-- Replies: 'stopped', or {children}: for each, {status, finished_at, canceled_with_parent}, with the status 'unknown'
--   if it is no child of this job.
--@include job
local job = fenced_job()
if not job then return 'stopped' end

if A.first then call('DEL', key('awaited', job.id)) end
local children = {}
for i, id in ipairs(cjson.decode(A.children)) do
  local child = load_job(id)
  if not child or child.parent_id ~= job.id then child = {status = 'unknown'} end
  children[i] = {status = child.status, finished_at = child.finished_at, canceled_with_parent = child.canceled_with_parent}
  if child.id and not FINAL[child.status] then call('SADD', own_key(job, 'awaited'), id) end
end
return {children = children, now = now}
