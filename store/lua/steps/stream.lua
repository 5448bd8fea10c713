-- Write to the job's stream. What an earlier run of this step wrote there stays, as far as it is the same.
-- Inputs: the step's fence; at (bytes from where this step's text begins), text, cut (whatever follows it).
-- Replies: 'stopped', or whether it fitted.
--@include streams
local MOST = 4 * 1024 * 1024
local job = fenced_job()
if not job then return 'stopped' end
job.stream = job.stream or {size = 0, epoch = 1}
local stream, name = job.stream, key('stream', job.id)
if stream.step ~= job.step then stream.step, stream.base = job.step, stream.size end

local at = stream.base + A.at
if at > stream.size or at + #A.text > MOST then
  cut_stream(job, at)
  return false
end
local earlier = at < stream.size and #A.text > 0 and call('GETRANGE', name, at, at + #A.text - 1) or ''
if earlier ~= string.sub(A.text, 1, #earlier) then cut_stream(job, at) end
if at + #A.text > stream.size then
  stream.size = call('APPEND', name, string.sub(A.text, stream.size - at + 1))
  publish(key('streamed', job.id))
elseif A.cut then
  cut_stream(job, at + #A.text)
end
return true
