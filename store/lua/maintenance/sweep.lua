--@include retention
-- Remove what is left of jobs past their retention. Returns whether the batch was full.
local entries = due(key.expiries(), A.batch)
for _, entry in ipairs(entries) do
  local id, shelf, job_facets = unpack(cjson.decode(entry))
  for _, facet in ipairs(job_facets) do call('ZREM', key.index(shelf, facet), id) end
  call('DEL', unpack(keys_of({id = id})))
  call('ZREM', key.expiries(), entry)
end

local oldest = digits(now - math.min(settings.keep_completed, settings.keep_unsuccessful))
if call('XTRIM', key.feed(), 'MINID', oldest) > 0 and call('XLEN', key.feed()) == 0 then call('DEL', key.feed()) end
return #entries == tonumber(A.batch)
