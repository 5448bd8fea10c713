-- After a gap in the reconcilers' ticks, Redis was probably down and nobody could renew or commit.
-- Returns until when live workers are given to do so, or nothing.
local function recovering()
  local clock = read_hash(key.clock())
  if now - tonumber(clock.tick or now) > 0.4 * settings.lease then return now + 0.6 * settings.lease end
  if now < tonumber(clock.hold_until or 0) then return tonumber(clock.hold_until) end
end
