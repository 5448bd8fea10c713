-- Remove a final job with all its keys and index entries. Its children are left to expire by themselves.
-- Inputs: job, upgraded.
-- Replies: null for no such job, {refused, job}, or {job}.
--@include retention changeable artifact_versions
local job = load_job(A.job)
if not job then return nil end
if job.format > FORMAT or needs_upgrade(job) then return {refused = 'format', job = job} end
if not FINAL[job.status] then return {refused = 'status', job = job} end
local parent = job.parent_id and load_job(job.parent_id)
if parent and not FINAL[parent.status] then return {refused = 'parent', job = job} end
if (job.open_children or 0) > 0 then return {refused = 'children', job = job} end

for _, index_key in ipairs(index_keys(job)) do call('ZREM', key('index', status_index(job), index_key), job.id) end
call('ZREM', key('expiries'), expiry_entry(job))
each_object(job.id, doubt_object)
call('UNLINK', key('stream', job.id), key('job_1', job.id), key('states_1', job.id), unpack(keys_of(job.id, {all = true})))
cascade(job)
return {job = job}
