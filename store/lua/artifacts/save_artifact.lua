--@include job
-- An artifact keeps a version per step, so that going back to a checkpoint brings back what it had then.
local job = fenced_job()
if not job then return 'stopped' end

local step, stored = tonumber(job.step), call('HGET', key.artifacts(job.id), A.name)
local versions = stored and cjson.decode(stored) or {}
if versions[1] and versions[#versions].step == step then table.remove(versions) end
versions[#versions + 1] = {step = step, media_type = A.media_type, size = #A.data, draft = A.draft}

local oldest = call('LINDEX', key.checkpoints(job.id), 1)
while oldest and versions[2] and versions[2].step <= cjson.decode(oldest).step do
  call('HDEL', key.blobs(job.id), digits(table.remove(versions, 1).step) .. ':' .. A.name)
end
call('HSET', key.artifacts(job.id), A.name, cjson.encode(versions))
call('HSET', key.blobs(job.id), job.step .. ':' .. A.name, A.data)
if not A.draft then emit(job, 'artifact.saved', {name = A.name, media_type = A.media_type, size = #A.data}) end
