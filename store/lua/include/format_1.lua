-- A job that the first release stored. It is read where it lies, and moved to its new key when it is first changed.

local function read_format_1(id)
  local old, size = read_hash(key('job_1', id))
  if size == 0 then return nil end
  local job = {
    format = 1, definition = '', version = 1, keys = {all = true},
    label_keys = old.facets and cjson.decode(old.facets), usage = old.usage and cjson.decode(old.usage),
    error = old.error and cjson.decode(old.error), asking = old.asking and cjson.decode(old.asking),
    kept = old.shelf ~= old.status or nil, cancel_upto = tonumber(old.doomed or ''), lock_request = old.ticket,
    wake_at = old.parked and tonumber(call('ZSCORE', key('timers_1'), id) or ''), lost_before = 0, answered = true,
  }
  for name in string.gmatch('kind status phase queue state priority order title callback_url parent_id worker token ' ..
    'parked list hold cancel timed_out limit handles_phase handles_job idempotent canceled_with_parent question ' ..
    'question_text', '%S+') do job[name] = old[name] end
  for name in string.gmatch('step created_at started_at finished_at claimed_at expires_at depth child_count retries ' ..
    'rollbacks crashes spent time_limit clock_from deadline journal_id first_step awaiting', '%S+') do
    job[name] = tonumber(old[name] or '')
  end
  job.attempts = (job.retries or 0) + (job.rollbacks or 0) + (job.crashes or 0)
  job.journal = call('EXISTS', key('journal', id)) == 1 or nil
  return job
end

local function move_format_1(job)
  if job.format ~= 1 then return end
  call('RENAME', key('states_1', job.id), key('job', job.id))
  call('DEL', key('job_1', job.id))
  for _, field in ipairs(call('HKEYS', key('journal', job.id))) do
    call('RPUSH', key('journal_log', job.id), '0 ' .. (string.match(field, '^answer:(.*)') or field))
  end
  if job.expires_at then call('PEXPIRE', key('journal_log', job.id), math.max(1, job.expires_at - now)) end
  if job.list then call('ZREM', key('ready_1', job.list), job.id) end
  for _, name in ipairs({'leases_1', 'deadlines_1', 'timers_1'}) do call('ZREM', key(name), job.id) end
  job.format = FORMAT
  return true
end

local function first_release_is_running() return call('ZCOUNT', key('heartbeats_1'), now, '+inf') > 0 end
