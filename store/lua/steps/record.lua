--@include job journal
-- The small writes of a running step: an event, a journal entry, a model call's cost, a scratch record.
local job = fenced_job()
if not job then return 'stopped' end
if repeated(job) then return end

if A.position then write_journal(job.id, A.position, A.entry) end
if A.usage then
  local totals = job.usage and cjson.decode(job.usage) or {}
  for name, amount in pairs(cjson.decode(A.usage)) do
    totals[name] = (totals[name] or 0) + amount
    count('usage|' .. job.kind .. '|' .. name, amount)
  end
  set(job, {usage = cjson.encode(totals)})
end
for name, value in pairs(A) do
  if string.sub(name, 1, 8) == 'scratch:' then call('HSET', key.scratch(job.id), string.sub(name, 9), value) end
end
if A.event then emit(job, A.event, A.data) end
