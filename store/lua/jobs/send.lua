-- Put a signal in a job's inbox, and wake the job if it waits for that. The inbox is a hash with a queue per name.
-- Inputs: job, signal, data, shown (the data for its event), idempotency, digest (of the signal, to tell a repeat from
--   a conflict), upgraded.
-- Replies: null for no such job, {refused, job}, or {job}.
--@include schedule changeable
local job = load_job(A.job)
if not job then return nil end
if needs_upgrade(job) or job.format > FORMAT then return {refused = 'format', job = job} end

local earlier = A.idempotency and call('HGET', key('inbox', job.id), 'key:' .. A.idempotency)
if earlier then return {refused = earlier ~= A.digest and 'conflict' or nil, job = job} end
if FINAL[job.status] or job.ending or job.cancel then return {refused = 'status', job = job} end
-- The signal that the job waits for always gets in, or an inbox full of others could never empty.
if job.signal ~= A.signal and (job.signals or 0) >= policy().max_signals then
  return {refused = 'full', job = job, limit = policy().max_signals}
end

local inbox = own_key(job, 'inbox')
local number = call('HINCRBY', inbox, 'last:' .. A.signal, 1)
call('HSETNX', inbox, 'first:' .. A.signal, number)
call('HSET', inbox, number .. ':' .. A.signal, digits(now) .. ' ' .. A.data)
if A.idempotency then call('HSET', inbox, 'key:' .. A.idempotency, A.digest) end
add(job, 'signals')
emit(job, 'signal.sent', merge(cjson.encode({name = A.signal}), '{"data":' .. A.shown .. '}'))
if job.signal == A.signal then wake(job) end
return {job = job}
