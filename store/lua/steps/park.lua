--@include finish
-- Give up the lease to wait. The phase has unwound by now, so what it waits for may already have happened.
local CHOICES = {confirm = {'approve', 'reject'}, unknown_outcome = {'retry', 'cancel'}, input = {'reply', 'cancel'}}

local job = fenced_job()
if not job then return 'stopped' end

if job.cancel then
  finish_canceled(job)
elseif A.reason == 'rate' then
  let_go(job, 'ticket')
  sleep(job, 'rate', tonumber(A['until']))
elseif A.reason == 'lock' then
  local ticket, hold = load_ticket(job.ticket), load_ticket(job.hold)
  if ticket and ticket.state == 'waiting' then
    park(job, 'lock', 'waiting_lock')
    open_lock_question(job, ticket, A.question_id, A.text)
  elseif hold and hold.state == 'running' then
    -- An earlier call of its own hold has not stopped yet.
    park(job, 'lock', 'waiting_lock')
    emit(job, 'job.waiting', {reason = 'lock'})
  else
    make_ready(job, true)
  end
elseif A.reason == 'question' then
  local ticket = load_ticket(job.ticket)
  if ticket and ticket.state == 'reserved' and A.type == 'confirm' then
    set_state(ticket, 'confirming')
  else
    let_go(job, 'ticket')
  end
  local expires_at = now + ((job.ticket or job.hold) and A.timeout_holding or A.timeout)
  park(job, 'question', A.type == 'input' and 'waiting_input' or 'waiting_confirm', expires_at)
  open_question(job, {
    id = A.question_id, type = A.type, choices = CHOICES[A.type], position = A.position, soft = A.soft,
    expires_at = expires_at,
  }, A.text)
else
  local children, pending = cjson.decode(A.children), 0
  for _, id in ipairs(children) do
    local status = call('HGET', key.job(id), 'status')
    if status and not FINAL[status] then pending = pending + call('SADD', key.awaited(job.id), id) end
  end
  emit(job, 'children.progress', {done = #children - pending, total = #children})
  if pending == 0 then
    make_ready(job)
  else
    set(job, {awaiting = #children})
    sleep(job, 'children')
  end
end
return 'parked'
