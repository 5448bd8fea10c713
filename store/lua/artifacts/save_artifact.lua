-- Store an artifact. It keeps a version per step, so that going back to a checkpoint brings back what it had then.
-- Inputs: the step's fence; name, data, media_type, draft.
-- Replies: 'stopped' or null.
--@include job
local job = fenced_job()
if not job then return 'stopped' end
if repeated then return end

local artifacts, blobs = own_key(job, 'artifacts'), own_key(job, 'blobs')
local stored = call('HGET', artifacts, A.name)
local versions = stored and cjson.decode(stored) or {}
if versions[1] and versions[#versions].step == job.step then table.remove(versions) end
versions[#versions + 1] = {step = job.step, media_type = A.media_type, size = #A.data, draft = A.draft}

local oldest = call('LINDEX', key('checkpoints', job.id), 1)
while oldest and versions[2] and versions[2].step <= cjson.decode(oldest).step do
  call('HDEL', blobs, digits(table.remove(versions, 1).step) .. ':' .. A.name)
end
call('HSET', artifacts, A.name, cjson.encode(versions))
call('HSET', blobs, digits(job.step) .. ':' .. A.name, A.data)
if not A.draft then emit(job, 'artifact.saved', {name = A.name, media_type = A.media_type, size = #A.data}) end
