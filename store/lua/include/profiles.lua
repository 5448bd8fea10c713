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

-- The profile among these that suits a step best: one with the job's own definition, else with the newest, else any.
-- For a `tool`, or if `anywhere`, it need only know the phase, though one that serves its queue is better.
local function best_among(candidates, job, tool, anywhere)
  local _, newest = current_definition(job.kind)
  local best, best_rank, best_score, phase = nil, 0, 0, task_phase(job)
  for i = 1, #candidates do
    local profile = candidates[(i + now_us) % #candidates + 1] -- equals share the work
    local serves = contains(profile.serves[job.kind], phase)
    local able = serves or (tool or anywhere) and contains(profile.knows[job.kind], phase)
    if able and (not tool or contains(profile.tools, tool)) then
      local definition = profile.definitions[job.kind]
      local rank = definition == job.definition and 3 or definition == newest and 2 or 1
      local score = 2 * rank + (serves and 1 or 0)
      if score > best_score then best, best_rank, best_score = profile, rank, score end
    end
  end
  return best, best_rank
end

local function best_profile(job, tool) return best_among(live_profiles(), job, tool) end

local function profiles_on(host)
  local found, ids = {}, call('HKEYS', key('host_profiles', host))
  table.sort(ids)
  for _, id in ipairs(ids) do
    local stored = call('HGET', key('profiles'), id)
    found[#found + 1] = stored and cjson.decode(stored) or nil
  end
  return found
end

local function profile_on(host, job, tool) return (best_among(profiles_on(host), job, tool, true)) end
