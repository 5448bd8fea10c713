--@include finish
-- Close a question with a person's answer. It counts once, and for its own question alone.
local job = load_job(A.job)
if not job then return nil end
local asking = job.asking and cjson.decode(job.asking)
if not asking or asking.id ~= A.question_id or (asking.expires_at or math.huge) <= now then
  return {refused = 'closed', job = job}
end

local text = job.question_text
close_question(job, merge('{"outcome":"answered"}', A.answer))

if A.choice == 'cancel' or (A.choice == 'reject' and not asking.soft) then
  cancel(job, A.reason)
elseif A.choice == 'stop_other' then
  local ticket, victim = load_ticket(job.ticket), load_ticket(asking.victim)
  if victim and victim.preemptible and victim.state ~= 'waiting' and victim.state ~= 'lapsed' then
    -- Ahead of everyone but those who gave this answer earlier.
    leave_line(ticket)
    ticket.place = digits(next_in_sequence() - 2 ^ 52)
    call('HSET', key.ticket(ticket.id), 'place', ticket.place)
    join_line(ticket)
    local holder = load_job(victim.job)
    if holder then cancel(holder, 'It was stopped so that job ' .. job.id .. ' could use ' .. ticket.tool .. '.') end
  else
    -- The holder that was named has let go, or may no longer be stopped. Another was never shown, so ask again.
    open_lock_question(job, ticket, A.next_question_id, text)
  end
elseif A.choice ~= 'wait' then
  call('HSET', key.journal(job.id), 'answer:' .. asking.position, merge(cjson.encode({type = asking.type}), A.answer))
  local ticket = load_ticket(job.ticket)
  if ticket and A.choice == 'approve' then
    set_state(ticket, 'reserved', now + settings.reservation)
  else
    let_go(job, 'ticket')
  end
  wake(job, job.ticket or job.hold)
end
return {job = job}
