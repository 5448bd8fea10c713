--@include capacities
-- Named slots. A pool is the slots of one group on one host. A group that is not `per_host` has one, on the host ''.
-- What is offered, disabled and held is the truth. `restock` derives from it the sets that make lending O(log n).

local function slot_label(host, slot) return host == '' and slot or host .. '/' .. slot end

local function index_room(lock, host)
  if host ~= '' then call('ZADD', key('host_room', lock.name), call('ZCARD', key('free_slots', lock.name, host)), host) end
end

local function restock(lock, host)
  local usable, free = key('usable_slots', lock.name, host), key('free_slots', lock.name, host)
  local offered = host == '' and call('HGET', key('fleet_slots'), lock.name) or call('HGET', key('offers', lock.name), host)
  call('DEL', usable, free)
  if not offered then
    call('ZREM', key('host_room', lock.name), host)
    return call('ZREM', key('host_sizes', lock.name), host)
  end
  local held, disabled, size = {}, read_hash(key('disabled_slots', lock.name)), 0
  for _, label in ipairs(call('HVALS', key('holders', lock.name))) do held[label] = true end
  for index, slot in ipairs(cjson.decode(offered)) do
    if not disabled[slot_label(host, slot)] then
      size = size + call('ZADD', usable, index, slot)
      if not held[slot_label(host, slot)] then call('ZADD', free, index, slot) end
    end
  end
  if host ~= '' then call('ZADD', key('host_sizes', lock.name), size, host) end
  index_room(lock, host)
end

local function free_slots(lock, host)
  local free = call('ZCARD', key('free_slots', lock.name, host))
  if host ~= '' or lock.checked then return free end
  -- The first release's workers take and free slots without these sets.
  lock.checked = true
  local accounted = free + lock.capacity - spare_capacity(lock) == call('ZCARD', key('usable_slots', lock.name, host))
  if accounted and call('EXISTS', key('heartbeats_1'), key('lock_timers_1'), key('timers_1')) == 0 then return free end
  restock(lock, host)
  return call('ZCARD', key('free_slots', lock.name, host))
end

local function pool_of(lock, host) return lock.per_host and host or '' end

-- Enter the request among a lock's holders. Returns the names of its slots, if they have names.
local function take_slots(request, need, host)
  local lock, pool, slots = need.lock, pool_of(need.lock, host), {}
  local popped = lock.named and call('ZPOPMIN', key('free_slots', lock.name, pool), need.n)
  for i = 1, need.n do
    slots[i] = popped and popped[2 * i - 1] or nil
    call('HSET', key('holders', lock.name), holder_field(request, i), popped and slot_label(pool, slots[i]) or '')
  end
  slots_taken[lock.name] = slots_taken[lock.name] and slots_taken[lock.name] + need.n
  index_room(lock, pool)
  return popped and slots
end

-- The slot that is a request's `i`th of this lock, and its place in its pool, which is nil if it is no longer usable.
local function held_slot(request, lock, i)
  local pool, label = pool_of(lock, request.host or ''), call('HGET', key('holders', lock.name), holder_field(request, i))
  local slot = string.sub(label or '', pool == '' and 1 or #pool + 2)
  return slot, call('ZSCORE', key('usable_slots', lock.name, pool), slot)
end

-- Returns the labels of its slots, if they have names.
local function return_slots(request, need)
  local lock, pool, labels = need.lock, pool_of(need.lock, request.host or ''), {}
  for i = 1, need.n do
    if lock.named then
      local slot, index = held_slot(request, lock, i)
      if index then
        call('ZADD', key('free_slots', lock.name, pool), index, slot)
        index_room(lock, pool)
      end
      labels[i] = slot_label(pool, slot)
    end
    local removed = call('HDEL', key('holders', lock.name), holder_field(request, i))
    slots_taken[lock.name] = slots_taken[lock.name] and slots_taken[lock.name] - removed
  end
  return labels
end

-- With no `record` of why, the slot is enabled again.
local function set_disabled(lock, host, slot, record)
  local disabled, label = key('disabled_slots', lock.name), slot_label(host, slot)
  if record then call('HSET', disabled, label, merge(record, '{"since":' .. digits(now) .. '}')) else call('HDEL', disabled, label) end
  restock(lock, host)
end
