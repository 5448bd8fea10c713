-- A job's events after a given id, with its status at that same moment.
local status = call('HGET', key.job(A.job), 'status')
if not status then return nil end

local list = key.events(A.job)
local low, high = 0, A.after and call('LLEN', list) or 0
local after_ms, after_count = string.match(A.after or '0-0', '(%d+)-(%d+)')
while low < high do
  local middle = math.floor((low + high) / 2)
  local ms, n = string.match(call('LINDEX', list, middle), '(%d+)-(%d+)')
  if tonumber(ms) > tonumber(after_ms) or (ms == after_ms and tonumber(n) > tonumber(after_count)) then
    high = middle
  else
    low = middle + 1
  end
end
return status, '[' .. table.concat(call('LRANGE', list, low, low + A.limit - 1), ',') .. ']'
