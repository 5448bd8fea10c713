--@include job
-- A step's journal is a hash of entries, and a log of which were written. A process that has run the step before
-- reads only the end of the log.

local function log_write(job, field)
  job.journal = true
  own_key(job, 'journal')
  call('RPUSH', own_key(job, 'journal_log'), digits(now_us) .. ' ' .. field)
end

-- Writing an entry uses up the answer that was waiting for it, so an answer counts once.
local function write_journal(job, field, entry)
  log_write(job, field)
  if job.answered then call('HDEL', key('journal', job.id), 'answer:' .. field) end
  if entry then call('HSET', key('journal', job.id), field, entry) else call('HDEL', key('journal', job.id), field) end
end

local function write_answer(job, field, answer)
  log_write(job, field)
  job.answered = true
  call('HSET', key('journal', job.id), 'answer:' .. field, answer)
end

local function drop_journal(job)
  changes_of(job)
  if job.journal then call('UNLINK', key('journal', job.id), key('journal_log', job.id)) end
  job.journal, job.journal_id, job.answered, job.timeouts = nil, nil, nil, nil
end

-- What a step has been through counts against that step alone.
local function reset_attempts(job) unset(job, 'attempts', 'retries', 'reached', 'rollbacks', 'crashes', 'losses') end
