-- Forget the workers and profiles that have stopped renewing. If the newest definition of a kind went with them while
-- workers of another are alive, as after a rollback, that one becomes the catalog's again.
-- Inputs: none.
-- Replies: null.
--@include hosts
if recovering() then return end

for _, name in ipairs(call('ZRANGEBYSCORE', key('heartbeats'), '-inf', now, 'LIMIT', 0, 200)) do
  call('ZREM', key('heartbeats'), name)
  call('HDEL', key('workers'), name)
end

local function fall_back(kind, gone)
  local _, newest = current_definition(kind)
  if newest ~= gone then return end
  local other
  for _, profile in ipairs(live_profiles()) do
    if profile.definitions[kind] == gone then return end
    other = other or profile.definitions[kind]
  end
  local stored = other and call('HGET', key('definitions'), other)
  if not stored then return end
  local definition = cjson.decode(stored)
  call('HSET', key('kinds'), kind, definition.info)
  for name, route in pairs(definition.routes) do call('HSET', key('routes'), name, route) end
end

for _, id in ipairs(call('ZRANGEBYSCORE', key('live_profiles'), '-inf', '(' .. digits(now), 'LIMIT', 0, 5)) do
  local stored = call('HGET', key('profiles'), id)
  for kind, definition in pairs(stored and cjson.decode(stored).definitions or {}) do fall_back(kind, definition) end
  call('ZREM', key('live_profiles'), id)
  call('HDEL', key('profiles'), id)
  if stored then leave_host(cjson.decode(stored)) end
end
