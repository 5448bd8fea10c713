-- The events that a stretch of the feed points at.
-- Inputs: runs ([job, the id of its first event there, how many it has there]).
-- Replies: {}, with raw: a JSON array of events for each run.
--@include events
local raw = {}
for i, run in ipairs(cjson.decode(A.runs)) do
  local ms, number = string.match(run[2], '(%d+)-(%d+)')
  raw[i] = events_from(run[1], tonumber(ms), tonumber(number), run[3])
end
return {now = now}, raw
