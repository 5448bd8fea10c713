--@include schedule
-- Workers with the same definitions, tools and queues have one profile, and share a Celery queue named after it.
-- A step that only some workers can run is sent there.

local profiles
local function live_profiles()
  if not profiles then
    profiles = {}
    for _, id in ipairs(call('ZRANGEBYSCORE', key('live_profiles'), now, '+inf')) do
      local stored = call('HGET', key('profiles'), id)
      if stored then profiles[#profiles + 1] = cjson.decode(stored) end
    end
  end
  return profiles
end

local function contains(list, value)
  for _, item in ipairs(list or {}) do
    if item == value then return true end
  end
end

-- The revision of a kind's catalog entry, its definition's fingerprint and its version.
local function current_definition(kind)
  return string.match(call('HGET', key('routes'), kind) or '', '(%S+) (%S+) (%d+)')
end

-- The live profile that suits a step best: one with the job's own definition, else with the newest, else any.
-- With `tool`, only among those that have it.
local function best_profile(job, tool)
  local _, newest = current_definition(job.kind)
  local best, best_rank = nil, 0
  for _, profile in ipairs(live_profiles()) do
    if contains(profile.serves[job.kind], task_phase(job)) and (not tool or contains(profile.tools, tool)) then
      local definition = profile.definitions[job.kind]
      local rank = definition == job.definition and 3 or definition == newest and 2 or 1
      if rank > best_rank then best, best_rank = profile, rank end
    end
  end
  return best, best_rank
end
