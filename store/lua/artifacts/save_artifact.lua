-- Store an artifact. It keeps a version per step, so that going back to a checkpoint brings back what it had then.
-- Inputs: the step's fence; name, data or object, size, media_type, draft.
-- Replies: 'stopped' or null.
--@include job artifact_versions
local job = fenced_job()
if not job then return 'stopped' end
if repeated then return end

local artifacts, size = own_key(job, 'artifacts'), tonumber(A.size)
local stored = call('HGET', artifacts, A.name)
local versions = stored and cjson.decode(stored) or {}
if versions[1] and versions[#versions].step == job.step then drop_version(job, A.name, table.remove(versions)) end
versions[#versions + 1] = {step = job.step, media_type = A.media_type, size = size, draft = A.draft, object = A.object}

local oldest = call('LINDEX', key('checkpoints', job.id), 1)
while oldest and versions[2] and versions[2].step <= cjson.decode(oldest).step do
  drop_version(job, A.name, table.remove(versions, 1))
end
call('HSET', artifacts, A.name, cjson.encode(versions))
if A.object then
  if job.uploads then job.uploads[A.object] = nil end
  if not next(job.uploads or {}) then job.uploads, job.uploads_of = nil, nil end
  call('ZADD', key('objects'), 'NX', now, A.object) -- if a failover has lost its beginning
else
  call('HSET', own_key(job, 'blobs'), digits(job.step) .. ':' .. A.name, A.data)
end
if not A.draft then emit(job, 'artifact.saved', {name = A.name, media_type = A.media_type, size = size}) end
