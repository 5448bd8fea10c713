--@include slots journal
-- Record that a call is about to run, and put its slot on a lease of its own.
local job = fenced_job()
if not job or job.cancel then return 'stopped' end

local ticket = load_ticket(A.ticket)
-- With `run` already set, this is the same call again after its reply was lost.
if A.ticket and not (ticket and ticket.run == A.run) then
  if A.in_hold then
    if not ticket or job.hold ~= ticket.id then return {refused = 'lost'} end
    if ticket.state == 'running' then return {refused = 'busy'} end
    if now >= tonumber(ticket.held_until) then
      let_go(job, 'hold')
      return {refused = 'lost'}
    end
  elseif ticket and ticket.state == 'reserved' then
    unset(job, 'ticket')
  else
    return {refused = 'busy'}
  end
  call('HSET', key.ticket(ticket.id), 'run', A.run, 'tool', A.tool)
  if not A.preemptible then call('HDEL', key.ticket(ticket.id), 'preemptible') end
  set_state(ticket, 'running', now + settings.lease)
end

local slot = ticket and ticket.slot
write_journal(job.id, A.position, A.entry)
call('HDEL', key.journal(job.id), 'rate:' .. A.position)
emit(job, 'tool.started', slot and merge(A.data, cjson.encode({slot = slot})) or A.data)
return {slot = slot, fencing_token = next_in_sequence()}
