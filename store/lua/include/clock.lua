-- The reconcilers' ticks. A gap in them means that Redis or every worker was down, so nobody could renew or commit.
local HOLD_OFF, GAP = 0.6 * settings.lease, 0.4 * settings.lease

local clock
local function read_clock()
  if not clock then
    local stored = call('HMGET', key('clock'), 'tick', 'hold_until', 'since', 'lost')
    clock = {tick = tonumber(stored[1] or now), hold_until = tonumber(stored[2] or 0), since = tonumber(stored[3] or now),
      lost = tonumber(stored[4] or 0)}
  end
  return clock
end

-- Until when live workers are given to renew and commit after a gap, or nothing; and the last tick before the gap.
local function recovering()
  read_clock()
  local since = clock.tick < clock.hold_until and clock.since or clock.tick
  if now - clock.tick > GAP then return now + HOLD_OFF, since end
  if now < clock.hold_until then return clock.hold_until, since end
end

-- All the gaps so far, added up.
local function time_lost()
  read_clock()
  return clock.lost + (now - clock.tick > GAP and now - clock.tick or 0)
end
