--@include job rules
-- The limits on one key of a kind: its definition's, under what was set for the kind, under what was set for the key.
local limits_by_key = {}

local function limits_of(kind, job_key)
  local name = kind .. ':' .. (job_key or '')
  if limits_by_key[name] then return limits_by_key[name] end
  local rules = kind_rules(kind)
  local limits = rules.limits and cjson.decode(rules.limits) or {}
  for _, stored in ipairs(rules.controlled and call('HMGET', key('limits', kind), '*', 'key:' .. (job_key or '')) or {}) do
    for field, value in pairs(stored and cjson.decode(stored) or {}) do limits[field] = value end
  end
  limits_by_key[name] = limits
  return limits
end

-- A share is the jobs of one key, as "LEVEL:KEY". A job's level is how many jobs above it have its kind and key.
-- Each level has the key's concurrency to itself, so a parent never holds the place that its child needs.
local function share_of(job)
  local level, above = 0, job.parent_id and load_job(job.parent_id)
  while above do
    if above.kind == job.kind and above.key == job.key then level = level + 1 end
    above = above.parent_id and load_job(above.parent_id)
  end
  return level .. ':' .. (job.key or '')
end

local function key_of(share) return string.match(share, ':(.*)') end

-- Why a share's next job may not start, or nothing. For its rate, also when to look again.
local function blocked(kind, share)
  local limits = limits_of(kind, key_of(share))
  if limits.paused then return 'paused' end
  if limits.concurrency and call('ZCARD', key('share_active', kind, share)) >= limits.concurrency then return 'concurrency' end
  if not limits.calls then return nil end
  -- A job that was let through and has not begun counts as beginning at the end of time.
  local starts = key('key_starts', kind, key_of(share))
  local last = call('ZREVRANGE', starts, limits.calls - 1, limits.calls - 1, 'WITHSCORES')[2]
  local opens = last and math.min(last == 'inf' and now or tonumber(last), now) + limits.period
  if opens and opens > now then return 'rate', opens end
end

local function why_held(job) return blocked(job.kind, job.share) or 'turn' end
