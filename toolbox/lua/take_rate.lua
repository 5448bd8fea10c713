--@include job
-- Book the earliest moment at which one more call fits the rate. Returns it, or nothing if that is now.
local job = fenced_job()
if not job or job.cancel then return 'stopped' end

local field, list = 'rate:' .. A.position, key.rate(A.tool)
local at = tonumber(call('HGET', key.journal(job.id), field) or 0)
if at == 0 then
  local earlier = call('LINDEX', list, A.calls - 1)
  at = math.max(now, earlier and earlier + A.period or 0)
  call('LPUSH', list, at)
  call('LTRIM', list, 0, A.calls - 1)
  call('PEXPIRE', list, at - now + A.period)
  call('HSET', key.journal(job.id), field, at)
end
return at > now and at or nil
