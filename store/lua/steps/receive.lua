-- Move the oldest signal of a name from the job's inbox into its journal, so that it is received once.
-- Inputs: the step's fence; signal, field, entry; timeout (from now) or wake_at (as an earlier run fixed it).
-- Replies: 'stopped', or {}, with raw: the entry as stored. It gains `data`, `expired` or, while it waits, `wake_at`.
--@include journal
local job = fenced_job()
if not job or job.cancel then return 'stopped' end
if repeated then return {now = now}, {call('HGET', key('journal', job.id), A.field)} end

local inbox, name = key('inbox', job.id), A.signal
local wake_at = tonumber(A.wake_at or '') or A.timeout and now + A.timeout
local ends = call('HMGET', inbox, 'first:' .. name, 'last:' .. name)
local stored = ends[1] and call('HGET', inbox, ends[1] .. ':' .. name)
local sent_at, data = string.match(stored or '', '^(%d+) (.*)')
local entry = A.entry
-- One that came after the timeout is too late for this wait, however long the step took to run again.
if data and tonumber(sent_at) <= (wake_at or math.huge) then
  call('HDEL', inbox, ends[1] .. ':' .. name)
  if ends[1] == ends[2] then call('HDEL', inbox, 'first:' .. name, 'last:' .. name) else call('HINCRBY', inbox, 'first:' .. name, 1) end
  add(job, 'signals', -1)
  entry = merge(entry, '{"data":' .. data .. '}')
  emit(job, 'signal.received', {name = name})
elseif wake_at then
  entry = merge(entry, now >= wake_at and '{"expired":true}' or '{"wake_at":' .. digits(wake_at) .. '}')
end
write_journal(job, A.field, entry)
return {now = now}, {entry}
