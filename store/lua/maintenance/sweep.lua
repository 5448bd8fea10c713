-- Remove what is left of jobs past their retention.
-- Inputs: batch.
-- Replies: whether the batch was full.
--@include retention
local entries = call('ZRANGEBYSCORE', key('expiries'), '-inf', now, 'LIMIT', 0, A.batch)
for _, entry in ipairs(entries) do
  local id, status, its_index_keys = unpack(cjson.decode(entry))
  for _, index_key in ipairs(its_index_keys) do call('ZREM', key('index', status, index_key), id) end
  call('UNLINK', key('job_1', id), key('states_1', id), unpack(keys_of(id, {all = true})))
end
if entries[1] then call('ZREM', key('expiries'), unpack(entries)) end

local oldest = digits(math.max(0, now - math.min(policy().keep_completed, policy().keep_unsuccessful)))
if call('XTRIM', key('feed'), 'MINID', oldest) > 0 and call('XLEN', key('feed')) == 0 then call('DEL', key('feed')) end
return #entries == tonumber(A.batch)
