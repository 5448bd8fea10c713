--@include capacities
-- Whether a request would have to wait even if nobody held anything.

-- The reason as a sentence, or nil.
local function shortfall(needs)
  for _, need in ipairs(needs) do
    local lock, most = need.lock, need.lock.capacity
    local name, where = string.match(lock.name, ':(.*)'), 'its capacity is '
    if lock.named then
      local usable = lock.per_host and tonumber(call('ZREVRANGE', key('host_sizes', lock.name), 0, 0, 'WITHSCORES')[2] or 0)
        or call('ZCARD', key('usable_slots', lock.name, ''))
      if usable < most then most, where = usable, lock.per_host and 'the most that a live host can offer is ' or 'the number enabled is ' end
    end
    if most < need.n then
      return 'It needs ' .. need.n .. (need.n == 1 and ' slot' or ' slots') .. ' of "' .. name .. '", and ' .. where .. most .. '.'
    end
  end
end
