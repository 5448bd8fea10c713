-- The latest finished uses of a lock, from this hour and the one before.
-- Inputs: lock, most.
-- Replies: {now}, with raw: a JSON array of them, oldest first.
--@include lock_usage
local hour, most = math.floor(now / HOUR), tonumber(A.most)
local latest = call('LRANGE', key('lock_uses', A.lock, hour), -most, -1)
local uses = #latest < most and call('LRANGE', key('lock_uses', A.lock, hour - 1), #latest - most, -1) or {}
for _, use in ipairs(latest) do uses[#uses + 1] = use end
return {now = now}, {'[' .. table.concat(uses, ',') .. ']'}
