-- What the catalog says of a kind as a whole: its newest entry, and whether any rule holds its jobs back.
local kinds = {}

-- `limits` is what its definition says, as JSON. `controlled` is whether `set_limit` or `pause` has added to that.
local function kind_rules(kind)
  if not kinds[kind] then
    local stored = call('HMGET', key('routes'), kind, kind .. ' limits', kind .. ' controlled')
    local revision, definition, version = string.match(stored[1] or '', '(%S+) (%S+) (%d+)')
    kinds[kind] = {revision = revision, definition = definition or '', version = tonumber(version or 1),
      limits = stored[2] ~= '' and stored[2], controlled = stored[3]}
  end
  return kinds[kind]
end
