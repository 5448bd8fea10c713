-- A lock request is one job's claim on all the locks of one call or hold. It is
--   waiting     in its lane's wait queue     reserved    granted, until the job comes to use it
--   confirming  granted, awaiting approval   running     granted, on a lease that the worker renews
--   held        granted, between the calls of a hold
--   lapsed      lost what was reserved for it; keeps its place, but is passed over until its job asks again

-- Id -> its request, or false. Request -> the fields to write when the script ends.
local requests, request_changes = {}, {}
local last_in_sequence

local function load_request(id)
  if not id then return nil end
  if requests[id] == nil then
    local request, size = read_hash(key('lock_request', id))
    request.id = id
    requests[id] = size > 0 and request
  end
  return requests[id] or nil
end

local function update_request(request, ...)
  local fields, changed = {...}, request_changes[request] or {}
  requests[request.id], request_changes[request] = request, changed
  for i = 1, #fields, 2 do
    local name, value = fields[i], fields[i + 1] or nil
    if request[name] and not value then call('HDEL', key('lock_request', request.id), name) end
    request[name], changed[name] = value, value
  end
end

local function set_state(request, state, lapses_at, ...)
  update_request(request, 'state', state, ...)
  local timer = 'lock:' .. request.id
  if lapses_at then call('ZADD', key('timers'), lapses_at, timer) else call('ZREM', key('timers'), timer) end
end

local function delete_request(request)
  requests[request.id], request_changes[request] = false, nil
  call('ZREM', key('timers'), 'lock:' .. request.id)
  call('DEL', key('lock_request', request.id))
end

-- Rises even if Redis loses its latest writes, which a plain counter would not.
local function next_in_sequence()
  last_in_sequence = math.max((last_in_sequence or tonumber(call('GET', key('sequence')) or 0)) + 1, now_us)
  return digits(last_in_sequence)
end

at_exit[#at_exit + 1] = function()
  if last_in_sequence then call('SET', key('sequence'), digits(last_in_sequence), 'PX', WEEK) end
  for request, changed in pairs(request_changes) do
    local fields = {}
    for name, value in pairs(changed) do fields[#fields + 1], fields[#fields + 2] = name, value end
    if fields[1] then call('HSET', key('lock_request', request.id), unpack(fields)) end
  end
end

-- A lease is "request:run". A hold's request outlasts its runs, and news of an old one must not touch the next.
local function running_request(lease)
  local id, run = string.match(lease or '', '(.*):(.*)')
  local request = load_request(id)
  return request and request.state == 'running' and request.run == run and request
end
