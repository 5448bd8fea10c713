-- These objects have been deleted. One that was doubted again meanwhile may have been written since, and stays.
-- Inputs: objects, claimed_until.
-- Replies: null.
for _, object in ipairs(cjson.decode(A.objects)) do
  if tonumber(call('ZSCORE', key('objects'), object) or '') == tonumber(A.claimed_until) then
    call('ZREM', key('objects'), object)
  end
end
