-- All that a job's result is made of, at one moment.
-- Inputs: job.
-- Replies: null for no such job, or {job}. For a final one also {artifacts, notes}, with raw: its output, or else its
--   last state and that state's base.
--@include job
local job = load_job(A.job)
if not job then return nil end
if not FINAL[job.status] then return {job = job} end

local result, owned = {job = job}, job.keys or {}
if owned.all or owned.artifacts then
  local artifacts, size = read_hash(key('artifacts', job.id))
  result.artifacts = size > 0 and artifacts or nil
end
if owned.all or owned.notes then
  local notes = call('LRANGE', key('notes', job.id), 0, -1)
  result.notes = notes[1] and notes
end
local hash = key(job.format == 1 and 'states_1' or 'job', job.id)
local output = call('HGET', hash, 'output')
if output or job.error then return result, {output or 'null'} end
return result, call('HMGET', hash, unpack({job.state, job.base}))
