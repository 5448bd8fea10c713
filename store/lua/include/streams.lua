--@include job
-- A job's stream is one text: what the runs that count have written. Its `epoch` rises whenever text is taken back.
local KEPT_AFTER_END = 10 * 60 * 1000

local function cut_stream(job, size)
  local name = key('stream', job.id)
  if size >= job.stream.size then return end
  if size == 0 then call('DEL', name) else call('SET', name, call('GETRANGE', name, 0, size - 1)) end
  job.stream.size, job.stream.epoch = size, job.stream.epoch + 1
  publish(key('streamed', job.id))
end

-- For a job that goes back to a checkpoint, perhaps after its text has expired.
local function restore_stream(job, size)
  call('PERSIST', key('stream', job.id))
  cut_stream(job, math.min(size or 0, call('STRLEN', key('stream', job.id))))
  job.stream.step = nil
end

local function end_stream(job)
  call('PEXPIRE', key('stream', job.id), math.min(KEPT_AFTER_END, policy().keep_completed))
  publish(key('streamed', job.id))
end
