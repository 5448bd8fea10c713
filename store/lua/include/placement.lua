--@include slots shortfall profiles
-- Where a request fits. `earmarks` holds the free slots that are kept for waiters ahead of it: by lock, and by lock and host.

local function room_for(need, earmarks)
  local lock = need.lock
  local room = spare_capacity(lock)
  if room > 0 and lock.named and not lock.per_host then room = math.min(room, free_slots(lock, '')) end
  return room - (earmarks[lock.name] or 0) >= need.n
end

local function per_host_needs(needs)
  local found = {}
  for _, need in ipairs(needs) do found[#found + 1] = need.lock.per_host and need or nil end
  return found
end

-- The first host that has a worker for the request and passes `test`, among those with at least `least` in `index`.
local function first_host(request, index, least, descending, test)
  local job = load_job(request.job)
  for offset = 0, math.huge, 8 do
    local hosts = descending and call('ZREVRANGEBYSCORE', index, '+inf', least, 'LIMIT', offset, 8)
      or call('ZRANGEBYSCORE', index, least, '+inf', 'LIMIT', offset, 8)
    for _, host in ipairs(hosts) do
      if job and test(host) and profile_on(host, job, request.needs_tool) then return host end
    end
    if #hosts < 8 then return nil end
  end
end

local function is_big_enough(host, hosted)
  for _, need in ipairs(hosted) do
    if call('ZCARD', key('usable_slots', need.lock.name, host)) < need.n then return false end
  end
  return true
end

-- An undo runs on the host of the call that it undoes, for as long as that host could serve it.
local function home_of(request, hosted)
  local home, job = request.home, load_job(request.job)
  return home and job and is_big_enough(home, hosted) and profile_on(home, job, request.needs_tool) and home or nil
end

-- The host to run on, '' for any, or nil for no room. It is the fullest host that fits, which keeps whole hosts free.
-- Among equals it is `request.near`, where the job is. With `only_near`, no other will do.
local function find_room(request, needs, earmarks, only_near)
  for _, need in ipairs(needs) do
    if not room_for(need, earmarks) then return nil end
  end
  local hosted = per_host_needs(needs)
  if not hosted[1] then return '' end
  local function fits(host)
    for _, need in ipairs(hosted) do
      if free_slots(need.lock, host) - (earmarks[need.lock.name .. ' ' .. host] or 0) < need.n then return false end
    end
    return true
  end
  local lock, near, home = hosted[1].lock, request.near, home_of(request, hosted)
  if home then return fits(home) and home or nil end
  local best = not only_near and first_host(request, key('host_room', lock.name), hosted[1].n, false, fits)
  local as_good = near and (only_near or best and free_slots(lock, near) == free_slots(lock, best))
  return as_good and fits(near) and profile_on(near, load_job(request.job), request.needs_tool) and near or best or nil
end

-- Why a request could not run even on an idle fleet, as a sentence, or nil.
local function why_never(request, needs)
  local why, hosted = shortfall(needs), per_host_needs(needs)
  if why or not hosted[1] then return why end
  local function big_enough(host) return is_big_enough(host, hosted) end
  if not first_host(request, key('host_sizes', hosted[1].lock.name), hosted[1].n, false, big_enough) then
    return 'No live host has all the slots that it needs, and a worker with its tool and its kind.'
  end
end

-- Keep what a waiter needs of its groups from those behind it, or small requests would starve a big one.
-- On hosts, it is kept on the emptiest.
local function earmark(request, needs, earmarks)
  if why_never(request, needs) then return end
  local hosted = per_host_needs(needs)
  local function suits(host) return not earmarks[hosted[1].lock.name .. ' ' .. host] and is_big_enough(host, hosted) end
  local host = hosted[1] and (home_of(request, hosted) or first_host(request, key('host_room', hosted[1].lock.name), 0, true, suits))
  for _, need in ipairs(needs) do
    local name = need.lock.name
    if need.lock.shared then earmarks[name] = (earmarks[name] or 0) + need.n end
    if need.lock.per_host and host then earmarks[name .. ' ' .. host] = (earmarks[name .. ' ' .. host] or 0) + need.n end
  end
end
