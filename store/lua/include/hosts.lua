--@include locks
-- A host offers the slots that its live workers name, for as long as it has any.

-- After a profile of this host has come or gone. `groups` is that profile's slots.
local function refresh_host(host, groups)
  for group in pairs(groups) do
    local slots, seen, lock = {}, {}, {name = 'group:' .. group}
    for _, profile in ipairs(profiles_on(host)) do
      for _, slot in ipairs(profile.slots[group] or {}) do
        if not seen[slot] then slots[#slots + 1], seen[slot] = slot, true end
      end
    end
    if slots[1] then call('HSET', key('offers', lock.name), host, cjson.encode(slots)) else call('HDEL', key('offers', lock.name), host) end
    restock(lock, host)
  end
  hand_over()
end

local function join_host(profile)
  if not profile.host then return end
  call('HSET', key('host_profiles', profile.host), profile.id, '')
  refresh_host(profile.host, profile.slots)
end

local function leave_host(profile)
  if not profile.host then return end
  call('HDEL', key('host_profiles', profile.host), profile.id)
  refresh_host(profile.host, profile.slots)
end
