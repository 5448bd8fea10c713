-- What a request needs of each lock, and how much of a lock is taken.
-- A lock's definition is the catalog's, so that a deploy or `set_capacity` changes it for the whole fleet at once.
local lock_definitions, slots_taken = {}, {}

local function lock_named(name, otherwise)
  if not lock_definitions[name] then
    local stored = call('HMGET', key('locks'), name, name .. '|capacity')
    local lock = stored[1] and cjson.decode(stored[1]) or otherwise
    if lock then lock.capacity, lock.shared = tonumber(stored[2]) or lock.capacity, string.sub(name, 1, 6) == 'group:' end
    lock_definitions[name] = lock
  end
  return lock_definitions[name]
end

-- A list of {lock, n}: the tool's own lock, then its groups. The request's `size` is for the one marked `sized`.
local function needs_of(request, needs)
  local list = cjson.decode(needs or request.needs)
  for i, need in ipairs(list) do
    list[i] = {lock = lock_named(need.name, need), n = need.sized and tonumber(request.size or 1) or 1}
  end
  if request.key then
    table.insert(list, 1, {lock = {name = request.key, capacity = tonumber(request.key_capacity or 1)}, n = 1})
  end
  return list
end

local function spare_capacity(lock)
  slots_taken[lock.name] = slots_taken[lock.name] or call('HLEN', key('holders', lock.name))
  return lock.capacity - slots_taken[lock.name]
end

-- A request has one field among a lock's holders for each slot that it takes, so the hash's length is the lock's use.
local function holder_field(request, i) return i == 1 and request.id or request.id .. '#' .. i end
