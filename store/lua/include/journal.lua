--@include job
-- Writing a position uses up what was waiting there, so an answer counts once.
local function write_journal(job_id, position, entry)
  call('HDEL', key.journal(job_id), 'answer:' .. position, position)
  if entry then call('HSET', key.journal(job_id), position, entry) end
end

-- Whether this is the same write again, after its reply was lost.
local function repeated(job)
  if job.write == A.write then return true end
  set(job, {write = A.write})
end
