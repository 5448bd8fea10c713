--@include job clock
-- For the duties that act on what `read_due` found.

-- Calls `act(record, when)` for those of the input `ids` that are still due: another reconciler may have been first.
local function each_due(load, prefix, act)
  for _, id in ipairs(cjson.decode(A.ids)) do
    local when = tonumber(call('ZSCORE', key('timers'), prefix .. id) or '')
    if when and when <= now then
      local record = load(id)
      if not record then
        call('ZREM', key('timers'), prefix .. id)
      elseif not (changes[record] and changes[record].timer ~= nil) then
        act(record, when)
      end
    end
  end
end

-- After an outage, a live worker gets a moment to renew. One that had missed several renewals before it does not.
local function held_off(timer, when)
  local hold_until, since = recovering()
  if not hold_until or when <= since + HOLD_OFF then return false end
  call('ZADD', key('timers'), hold_until, timer)
  return true
end
