-- A job's stream, after what the reader has.
-- Inputs: job, epoch, offset (both from its last read).
-- Replies: null for no such job, or {epoch, size, reset, final}, with raw: the text. With `reset` it is all of it.
--@include job
local job = load_job(A.job)
if not job then return nil end
local stream, offset = job.stream or {size = 0, epoch = 1}, tonumber(A.offset)
local reset = offset > 0 and (stream.epoch ~= tonumber(A.epoch) or offset > stream.size)
local from = reset and 0 or offset
local text = from < stream.size and call('GETRANGE', key('stream', job.id), from, -1) or ''
return {epoch = stream.epoch, size = stream.size, reset = reset, final = FINAL[job.status] or false}, {text}
