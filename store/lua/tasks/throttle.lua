-- Count a run against a rate, or book its turn.
-- Inputs: the step's fence; field, entry (written once it may go ahead), tool (the rate's name), calls, period.
-- Replies: 'stopped'; {at} (park until then); {pause} (ask again after that); or {now}.
--@include journal rates
local TIMER_JITTER = 1000

local job = fenced_job()
if not job or job.cancel then return 'stopped' end

local booked = booked_for(job) or book(job)
if booked > now then return {at = booked} end
local opens = next_opening(starts())
if opens > now then
  -- An earlier run's timer fired a moment late, which should not cost this one its turn.
  return opens - booked <= TIMER_JITTER and {pause = opens - now} or {at = book(job)}
end
count_against_rate(starts(), A.token .. ':' .. A.step .. ':' .. A.field, now)
call('HDEL', key('journal', job.id), 'rate:' .. A.field)
write_journal(job, A.field, A.entry)
return {now = now}
