-- Remove, pause or resume a schedule, or pass over a tick that starts no job.
-- Inputs: name, action ('remove', 'pause', 'resume' or 'pass'), tick (what follows, for the last two), error.
-- Replies: null if there is no such schedule, or {schedule}.
--@include schedules
local schedule, tick = load_schedule(A.name), A.tick and cjson.decode(A.tick)
if not schedule then return nil end

if A.action == 'remove' then
  remove_schedule(schedule)
elseif A.action == 'pause' then
  schedule.paused = true
  save_schedule(schedule)
elseif A.action == 'resume' and schedule.paused then
  schedule.paused = nil
  advance(schedule, tick, schedule.error)
elseif A.action == 'pass' and is_current(schedule, tick) then
  advance(schedule, tick, A.error)
end
return {schedule = schedule}
