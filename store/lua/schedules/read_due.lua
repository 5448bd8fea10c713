-- The schedules that are due. Only a process that has a schedule in its code runs it, so one that a deploy removes stops.
-- Inputs: in_code (the names that the caller has), batch.
-- Replies: {now, next_in (the time until another is due)}, with raw: each one's stored state.
local names, soonest = {}, nil

local function consider(name, due)
  if due > now then soonest = math.min(due, soonest or due) elseif #names < tonumber(A.batch) then names[#names + 1] = name end
end

local first = call('ZRANGE', key('schedules_due', 'runtime'), 0, A.batch, 'WITHSCORES')
for i = 1, #first, 2 do consider(first[i], tonumber(first[i + 1])) end
local in_code = cjson.decode(A.in_code)
for i, due in ipairs(in_code[1] and call('ZMSCORE', key('schedules_due', 'code'), unpack(in_code)) or {}) do
  if due then consider(in_code[i], tonumber(due)) end
end
return {now = now, next_in = soonest and soonest - now}, names[1] and call('HMGET', key('schedules'), unpack(names))
