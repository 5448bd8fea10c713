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

-- Names holders of the narrowest full lock: stopping any other would not let this job run, nor would a smaller one.
-- Of a big lock it reads a sample, so that joining the line costs the same however many slots there are.
local function open_lock_question(job, request, question_id, text, args_at)
  local asking, holders = {id = question_id, type = 'lock', choices = {'wait', 'cancel'}, args_at = args_at}, {}
  local full = first_full(request)
  for _, holder in ipairs(full and holders_among(call('HRANDFIELD', key('holders', full.lock.name), 32)) or {}) do
    if #holders < 20 then holders[#holders + 1] = describe_holder(holder) end
    local frees_enough = (full.n == 1 or call('HEXISTS', key('holders', full.lock.name), holder_field(holder, full.n)) == 1)
      and not (full.lock.per_host and not profile_on(holder.host or '', job, request.needs_tool))
    if not asking.victim and holder.preemptible and holder.job ~= job.id and frees_enough then
      asking.victim, asking.choices[3] = holder.id, 'stop_other'
      if #holders == 20 then holders[20] = describe_holder(holder) end
    end
  end
  open_question(job, asking, text, holders)
end
