-- A kind's limits, with its busiest keys and some of those that have limits of their own.
-- Inputs: kind, top (how many of each).
-- Replies: {limits, held, paused_jobs, keys}; each key has its limits, `key`, `active` and `held`.
--@include limits
local keys, seen = {}, {}

local function describe(job_key)
  if seen[job_key] then return end
  seen[job_key] = true
  local row = {key = job_key, active = 0, held = 0}
  for name, value in pairs(limits_of(A.kind, job_key)) do row[name] = row[name] or value end
  for level = 0, settings.max_child_depth do
    local share = level .. ':' .. job_key
    local all = tonumber(call('ZSCORE', key('shares', A.kind), share) or 0)
    local active = all > 0 and call('ZCARD', key('share_active', A.kind, share)) or 0
    row.active, row.held = row.active + active, row.held + all - active
  end
  keys[#keys + 1] = row
end

if tonumber(A.top) > 0 then
  for _, share in ipairs(call('ZREVRANGE', key('shares', A.kind), 0, A.top - 1)) do describe(key_of(share)) end
  local own = call('HSCAN', key('limits', A.kind), 0, 'MATCH', 'key:*', 'COUNT', A.top)[2]
  for i = 1, math.min(#own, 2 * A.top), 2 do describe(string.sub(own[i], 5)) end
end
local rules = kind_rules(A.kind)
local limits = rules.limits and cjson.decode(rules.limits) or {}
for name, value in pairs(cjson.decode(call('HGET', key('limits', A.kind), '*') or '{}')) do limits[name] = value end
return {
  limits = next(limits) and limits, keys = keys[1] and keys, paused_jobs = call('ZCARD', key('paused_jobs', A.kind)),
  held = tonumber(call('HGET', key('admission', A.kind), 'held') or 0),
}
