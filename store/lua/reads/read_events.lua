-- A job's events after a given id, with its status at that same moment. From now on, the job announces its events.
-- Inputs: job, after, limit.
-- Replies: null for no such job, or {status}, with raw: the events as a JSON array.
--@include job events
local job = load_job(A.job)
if not job then return nil end
if not job.followed and not FINAL[job.status] and job.format == FORMAT then
  job.followed, job.id = true, nil
  redis.pcall('HSET', key('job', A.job), 'record', cjson.encode(job)) -- a full Redis must still be readable
end
local ms, number = string.match(A.after or '0-0', '(%d+)-(%d+)')
return {status = job.status}, {events_from(A.job, tonumber(ms), number + 1, tonumber(A.limit))}
