--@include job
-- When a final job goes. Its keys expire by themselves, and the reconciler removes its index entries.

local function expiry_entry(job) return cjson.encode({job.id, job.status, facets(job)}) end

-- Children follow their parent in batches, as there may be thousands.
local function cascade(job)
  if job.child_count then call('HSET', key.cascades(), job.id, 0) end
end

local function keys_of(job)
  local names = {}
  for i, pattern in ipairs(job_key_patterns()) do names[i] = string.format(pattern, job.id) end
  for _, alias in ipairs(call('SMEMBERS', key.aliases(job.id))) do
    if call('HGET', key.alias(alias), 'job') == job.id then names[#names + 1] = key.alias(alias) end
  end
  return names
end

local function keep_for_ever(job)
  if not job.expires_at then return end
  call('ZREM', key.expiries(), expiry_entry(job))
  for _, name in ipairs(keys_of(job)) do call('PERSIST', name) end
  unset(job, 'expires_at')
  cascade(job)
end

local function retain(job)
  local parent = job.parent_id and load_job(job.parent_id)
  if parent and not parent.expires_at then
    keep_for_ever(job)
    shelve(job, job.status .. '+')
    return
  end
  local duration = job.status == 'completed' and settings.keep_completed or settings.keep_unsuccessful
  if job.idempotent then duration = math.max(duration, settings.keep_idempotent) end
  local expires_at = math.max(job.finished_at + duration, parent and tonumber(parent.expires_at) or 0, now + 1)
  local left = expires_at - now
  set(job, {expires_at = expires_at})
  shelve(job, job.status)
  for _, name in ipairs(keys_of(job)) do call('PEXPIRE', name, left) end
  for _, facet in ipairs(facets(job)) do keep_at_least(key.index(job.status, facet), left) end
  call('ZADD', key.expiries(), expires_at, expiry_entry(job))
  -- Outlives its entries, which must still be taken out of indexes that later jobs keep alive.
  keep_at_least(key.expiries(), left + WEEK)
  cascade(job)
end
