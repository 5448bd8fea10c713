--@include locks
-- Who holds a lock, as an inventory and a `lock` question show it.

local function describe_holder(request)
  return {job_id = request.job, tool = request.tool, state = request.state, slot = request.slot, host = request.host,
    size = tonumber(request.size or ''), since = tonumber(request.since)}
end

-- The requests behind some fields of a lock's holders, the longest-running first.
local function holders_among(fields)
  local found = {}
  for _, id in ipairs(fields) do found[#found + 1] = not string.find(id, '#') and load_request(id) or nil end
  table.sort(found, function(a, b)
    if tonumber(a.since) ~= tonumber(b.since) then return tonumber(a.since) < tonumber(b.since) end
    return tonumber(a.place) < tonumber(b.place)
  end)
  return found
end

local function first_full(request)
  local needs = needs_of(request)
  if why_never(request, needs) then return nil end
  for _, need in ipairs(needs) do
    if not find_room(request, {need}, {}) then return need end
  end
end

local SAMPLE, MOST_NAMED = 32, 20

local function makes_room(holder, job, request, full)
  return holder.preemptible and holder.job ~= job.id
    and (full.n == 1 or call('HEXISTS', key('holders', full.lock.name), holder_field(holder, full.n)) == 1)
    and not (full.lock.per_host and not profile_on(holder.host or '', job, request.needs_tool))
end

-- Holders of the narrowest full lock, and the one to stop: stopping any other would not let this job run, nor would a
-- smaller one. Of a big lock it reads a sample, so that it costs the same however many slots there are. The sample is
-- not random, or the one to stop would change with every read.
local function holders_in_the_way(job, request)
  local full, fields, holders, victim = first_full(request), {}, {}, nil
  local scanned = full and call('HSCAN', key('holders', full.lock.name), 0, 'COUNT', SAMPLE)[2] or {}
  for i = 1, math.min(#scanned, 2 * SAMPLE), 2 do fields[#fields + 1] = scanned[i] end
  for _, holder in ipairs(holders_among(fields)) do
    if #holders < MOST_NAMED then holders[#holders + 1] = describe_holder(holder) end
    if not victim and makes_room(holder, job, request, full) then
      victim = holder
      if #holders == MOST_NAMED then holders[MOST_NAMED] = describe_holder(holder) end
    end
  end
  return holders, victim
end

local function open_lock_question(job, request, question_id, text, args_at)
  local holders, victim = holders_in_the_way(job, request)
  local choices = {'wait', 'cancel', victim and 'stop_other'}
  open_question(job, {id = question_id, type = 'lock', choices = choices, victim = victim and victim.id, args_at = args_at},
    text, holders)
end
