-- Write an app's entries in the catalog.
-- Inputs: tables (a hash's key -> its entries), policy, replace (else only what is missing is written).
-- Replies: null.
for name, entries in pairs(cjson.decode(A.tables)) do
  for field, entry in pairs(entries) do
    if A.replace then call('HSET', name, field, entry) else call('HSETNX', name, field, entry) end
  end
end
if A.policy and (A.replace or call('EXISTS', key('policy')) == 0) then call('SET', key('policy'), A.policy) end
