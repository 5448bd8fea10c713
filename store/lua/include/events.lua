-- Reads a job's list of events, which is in the order of their ids.

-- Up to `limit` events from the first whose id is at least `ms`-`number`, as a JSON array.
local function events_from(job_id, ms, number, limit)
  local list = key('events', job_id)
  local low, high = 0, ms > 0 and call('LLEN', list) or 0
  while low < high do
    local middle = math.floor((low + high) / 2)
    local its_ms, its_number = string.match(call('LINDEX', list, middle), '(%d+)-(%d+)')
    if tonumber(its_ms) > ms or (tonumber(its_ms) == ms and tonumber(its_number) >= number) then
      high = middle
    else
      low = middle + 1
    end
  end
  return '[' .. table.concat(call('LRANGE', list, low, low + limit - 1), ',') .. ']'
end
