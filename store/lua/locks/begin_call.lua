--@include slots journal rates
-- Record that a call is about to run, and put its slot on a lease of its own.
local TIMER_JITTER = 1000

local job = fenced_job()
if not job or job.cancel then return 'stopped' end

local ticket = load_ticket(A.ticket)
-- With `run` already set, this is the same call again after its reply was lost.
local starting = A.ticket and not (ticket and ticket.run == A.run)
if starting and A.in_hold then
  if job.hold ~= A.ticket then return {refused = 'released'} end
  if ticket and ticket.state == 'running' then return {refused = 'busy'} end
  if not ticket or now >= tonumber(ticket.held_until) then
    let_go(job, 'hold')
    return {refused = 'lapsed'}
  end
elseif starting and not (ticket and ticket.state == 'reserved') then
  return {refused = 'busy'}
end

if A.calls and not call('ZSCORE', starts(), A.run) then
  local opens = next_opening(starts())
  if opens > now then
    -- An earlier call's timer rang a moment late, which should not cost this one its turn.
    if opens - (booked_for(job) or 0) <= TIMER_JITTER then return {pause = opens - now} end
    return {refused = 'rate', at = book(job)}
  end
  count_against_rate(starts(), A.run, now)
  call('HDEL', key.journal(job.id), 'rate:' .. A.position)
end

if starting then
  if not A.in_hold then unset(job, 'ticket') end
  call('HSET', key.ticket(ticket.id), 'run', A.run, 'tool', A.tool)
  if not A.preemptible then call('HDEL', key.ticket(ticket.id), 'preemptible') end
  set_state(ticket, 'running', now + settings.lease)
end

local slot = ticket and ticket.slot
write_journal(job.id, A.position, A.entry)
if not repeated(job) then emit(job, 'tool.started', slot and merge(A.data, cjson.encode({slot = slot})) or A.data) end
return {slot = slot, fencing_token = next_in_sequence()}
