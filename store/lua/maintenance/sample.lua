-- Add what the counters have gained since the last sample, and the present backlog, to the history.
-- Each span is a ring of points in one hash, so the history has the same size however many jobs there are.
-- Inputs: rings ([[the milliseconds that a point covers, how many points]]), least_gap (between two samples).
-- Replies: whether it took a sample.
local history, MOST_GROUPS = key('history'), 30
local last = call('HGET', history, 'last')
last = last and cjson.decode(last)
if last and now >= last.at and now - last.at < tonumber(A.least_gap) then return false end

local totals, failures = {}, {}
for field, value in pairs((read_hash(key('counters')))) do
  local name = string.match(field, '^finished|.*|(.*)') or (field == 'started' or field == 'wait_ms') and field
  if name then totals[name] = (totals[name] or 0) + value end
  local group = string.match(field, '^new_failures|(.*)')
  if group then
    failures[group] = tonumber(value)
    call('HDEL', key('counters'), field) -- codes are users' own, so there may be any number of them
  end
end

local gauges = {oldest_ready_ms = 0}
for _, status in ipairs({'queued', 'running', 'waiting_lock'}) do gauges[status] = call('ZCARD', key('index', status, 'all')) end
for _, list in ipairs(call('HKEYS', key('lists'))) do
  local oldest = call('ZRANGE', key('ready', list), 0, 0, 'WITHSCORES')[2]
  gauges.oldest_ready_ms = math.max(gauges.oldest_ready_ms, now - (oldest or now))
end

local function add_failures(point)
  for group, n in pairs(failures) do
    point.failures, point.groups = point.failures or {}, point.groups or 0
    if not point.failures[group] and point.groups < MOST_GROUPS then point.failures[group], point.groups = 0, point.groups + 1 end
    if point.failures[group] then point.failures[group] = point.failures[group] + n end
  end
end

local fields = {'last', cjson.encode({at = now, totals = totals})}
for _, ring in ipairs(cjson.decode(A.rings)) do
  local number = math.floor(now / ring[1])
  local field = digits(ring[1]) .. ':' .. digits(number % ring[2])
  local point = cjson.decode(call('HGET', history, field) or '{}')
  if point.number ~= number then point = {number = number} end
  for name, value in pairs(gauges) do point[name] = math.max(point[name] or 0, value) end
  -- With no earlier sample, nothing says when the totals were gained.
  if last then
    for name, total in pairs(totals) do point[name] = (point[name] or 0) + math.max(0, total - (last.totals[name] or 0)) end
    add_failures(point)
  end
  fields[#fields + 1], fields[#fields + 2] = field, cjson.encode(point)
end
call('HSET', history, unpack(fields))
call('PEXPIRE', history, 25 * 3600 * 1000)
return true
