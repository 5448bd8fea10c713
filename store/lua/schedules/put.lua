-- Store a schedule. One whose timing is unchanged keeps its next tick, and any keeps its last run and its pause.
-- Inputs: name, source ('code' or 'runtime'), definition, revision, timing (a digest of when it runs), next, due, keep
--   (leave one that exists as it is).
-- Replies: {refused = 'code'}, or {schedule}.
--@include schedules
local old = load_schedule(A.name)
if old and old.source == 'code' and A.source ~= 'code' then return {refused = 'code'} end
if old and A.keep then return {schedule = old} end
if old then remove_schedule(old) end

local schedule = old or {name = A.name}
if schedule.timing ~= A.timing then schedule.next, schedule.due = tonumber(A.next), tonumber(A.due) end
schedule.source, schedule.definition, schedule.revision, schedule.timing = A.source, A.definition, A.revision, A.timing
save_schedule(schedule)
return {schedule = schedule}
