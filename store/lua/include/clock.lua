-- After a gap in the reconcilers' ticks, Redis was probably down and nobody could renew or commit.
-- Returns until when live workers are given to do so, or nothing; and the last tick before the trouble began.
local HOLD_OFF = 0.6 * settings.lease

local function recovering()
  local clock = read_hash(key.clock())
  local tick, hold_until = tonumber(clock.tick or now), tonumber(clock.hold_until or 0)
  local since = tick < hold_until and tonumber(clock.since) or tick
  if now - tick > 0.4 * settings.lease then return now + HOLD_OFF, since end
  if now < hold_until then return hold_until, since end
end
