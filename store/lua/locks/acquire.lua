--@include slots journal
-- Take all the locks of a call or a hold, or none and a place in line. Returns the ticket once it is granted.
local job = fenced_job()
if not job or job.cancel then return 'stopped' end

-- The same call again, after its reply was lost.
local recorded = A.hold_for and call('HGET', key.journal(job.id), A.position)
if recorded and cjson.decode(recorded).ticket then return cjson.decode(recorded).ticket end

-- A hold that an earlier attempt left must not be kept while waiting for another lock.
let_go(job, 'hold')

local ticket = load_ticket(job.ticket)
-- Edited arguments can change the key.
if ticket and (ticket.lane ~= A.lane or ticket.key ~= A.key) then
  let_go(job, 'ticket')
  ticket = nil
end
if not ticket then
  ticket = {
    job = job.id, lane = A.lane, tool = A.tool, needs = A.needs, key = A.key, preemptible = A.preemptible,
    place = next_in_sequence(), since = digits(now), state = 'lapsed',
  }
  for name, value in pairs(ticket) do call('HSET', key.ticket(A.ticket), name, value) end
  ticket.id = A.ticket
  set(job, {ticket = ticket.id})
end
if ticket.state == 'lapsed' then
  join_line(ticket)
  hand_over()
  ticket = load_ticket(ticket.id)
end
if ticket.state == 'waiting' then return nil end

if A.hold_for then
  unset(job, 'ticket')
  set(job, {hold = ticket.id})
  call('HSET', key.ticket(ticket.id), 'held_until', now + A.hold_for, 'held_as', A.tool)
  set_state(ticket, 'held', now + A.hold_for)
  write_journal(job.id, A.position, merge(A.entry, cjson.encode({ticket = ticket.id})))
end
return ticket.id
