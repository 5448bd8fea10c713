--@include job
-- When a final job goes. Its keys expire by themselves, and the reconciler removes its index entries.

local function expiry_entry(job) return cjson.encode({job.id, job.status, index_keys(job)}) end

-- Children follow their parent in batches, as there may be thousands.
local function cascade(job)
  if job.child_count then call('HSET', key('cascades'), job.id, 0) end
end

-- `owned` says which of the keys that only some jobs have this one has.
local function keys_of(id, owned)
  local names = {key('job', id), key('checkpoints', id), key('events', id)}
  if not owned then return names end
  for name in string.gmatch(OPTIONAL_JOB_KEYS, '%S+') do
    if owned.all or owned[name] then names[#names + 1] = key(name, id) end
  end
  for _, alias in ipairs((owned.all or owned.aliases) and call('SMEMBERS', key('aliases', id)) or {}) do
    if call('HGET', key('alias', alias), 'job') == id then names[#names + 1] = key('alias', alias) end
  end
  return names
end

local function keep_for_ever(job)
  if not job.expires_at then return end
  changes_of(job)
  call('ZREM', key('expiries'), expiry_entry(job))
  for _, name in ipairs(keys_of(job.id, job.keys)) do call('PERSIST', name) end
  job.expires_at = nil
  cascade(job)
end

local function retain(job)
  local parent = job.parent_id and load_job(job.parent_id)
  if parent and not parent.expires_at then
    keep_for_ever(job)
    return set_status(job, job.status, true)
  end
  local duration = job.status == 'completed' and policy().keep_completed or policy().keep_unsuccessful
  if job.idempotent then duration = math.max(duration, policy().keep_idempotent) end
  local expires_at = math.max(job.finished_at + duration, parent and parent.expires_at or 0, now + 1)
  local left = expires_at - now
  set(job, {expires_at = expires_at})
  set_status(job, job.status)
  for _, name in ipairs(keys_of(job.id, job.keys)) do call('PEXPIRE', name, left) end
  for _, index_key in ipairs(index_keys(job)) do keep_at_least(key('index', job.status, index_key), left) end
  call('ZADD', key('expiries'), expires_at, expiry_entry(job))
  -- Outlives its entries, which must still be taken out of indexes that later jobs keep alive.
  keep_at_least(key('expiries'), left + WEEK)
  cascade(job)
end
