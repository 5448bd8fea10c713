--@include schedule
-- The ToolBox's locks. A ticket is one job's request for all the locks of one call or hold. It is
--   waiting     in its lane's line           reserved    granted, until the job comes to use it
--   confirming  granted, awaiting approval   running     granted, on a lease that the worker renews
--   held        granted, between the calls of a hold
--   lapsed      was reserved for too long; keeps its place, but is passed over until its job asks again
-- After every script no waiter is left that could run, so a newcomer who finds room overtakes nobody.

local function load_ticket(id)
  if not id then return nil end
  local ticket, size = read_hash(key.ticket(id))
  ticket.id = id
  return size > 0 and ticket or nil
end

-- Rises even if Redis loses its latest writes, which a plain counter would not.
local function next_in_sequence()
  local value = digits(math.max(tonumber(call('GET', key.sequence()) or 0) + 1, now_us))
  call('SET', key.sequence(), value, 'PX', WEEK)
  return value
end

local function locks_of(ticket)
  local locks = cjson.decode(ticket.needs)
  if ticket.key then table.insert(locks, 1, {name = ticket.key, capacity = 1}) end
  return locks
end

local function first_full(locks)
  for _, lock in ipairs(locks) do
    if call('HLEN', key.holders(lock.name)) >= lock.capacity then return lock end
  end
end

local function set_state(ticket, state, lapses_at)
  ticket.state = state
  call('HSET', key.ticket(ticket.id), 'state', state)
  if lapses_at then call('ZADD', key.tickets(), lapses_at, ticket.id) else call('ZREM', key.tickets(), ticket.id) end
end

-- Only the first waiter for a key is looked at, so that a busy key costs the same however long its line.
local function recall(lane, lock_key)
  local first = call('ZRANGE', key.aside(lane, lock_key), 0, 0, 'WITHSCORES')
  if first[1] then call('ZADD', key.open(lane), first[2], first[1]) end
end

local function join_line(ticket)
  set_state(ticket, 'waiting')
  call('HSET', key.lanes(), ticket.lane, ticket.needs)
  call('ZADD', key.line(ticket.lane), ticket.place, ticket.id)
  call('ZADD', ticket.key and key.aside(ticket.lane, ticket.key) or key.open(ticket.lane), ticket.place, ticket.id)
  if ticket.key then recall(ticket.lane, ticket.key) end
end

local function leave_line(ticket)
  call('ZREM', key.line(ticket.lane), ticket.id)
  call('ZREM', key.open(ticket.lane), ticket.id)
  if ticket.key then
    call('ZREM', key.aside(ticket.lane, ticket.key), ticket.id)
    recall(ticket.lane, ticket.key)
  end
  if call('EXISTS', key.line(ticket.lane)) == 0 then call('HDEL', key.lanes(), ticket.lane) end
end

local function free_slot_name(lock)
  local taken = {}
  for _, name in ipairs(call('HVALS', key.holders(lock.name))) do taken[name] = true end
  for _, name in ipairs(lock.slots) do
    if not taken[name] then return name end
  end
end

local function wake_for_lock(job_id)
  local job = load_job(job_id)
  if job and job.parked == 'lock' then
    close_question(job, '{"outcome":"resolved"}')
    wake(job, true)
  end
end

local function grant(ticket)
  for _, lock in ipairs(locks_of(ticket)) do
    local slot = lock.slots and free_slot_name(lock)
    call('HSET', key.holders(lock.name), ticket.id, slot or '')
    if slot then call('HSET', key.ticket(ticket.id), 'slot', slot) end
  end
  call('HSET', key.ticket(ticket.id), 'since', now)
  set_state(ticket, 'reserved', now + settings.reservation)
end

local function first_that_can_run(lane)
  while true do
    local ticket = load_ticket(call('ZRANGE', key.open(lane), 0, 0)[1])
    if not (ticket and ticket.key and call('EXISTS', key.holders(ticket.key)) == 1) then return ticket end
    call('ZREM', key.open(lane), ticket.id)
  end
end

-- Reserve free slots here: a newcomer could otherwise take one before the woken job runs.
local function hand_over()
  while true do
    local first
    for lane, needs in pairs((read_hash(key.lanes()))) do
      local ticket = not first_full(cjson.decode(needs)) and first_that_can_run(lane)
      if ticket and (not first or tonumber(ticket.place) < tonumber(first.place)) then
        first = ticket
        first.needs = needs -- the newest definition of the tool, should a deployment have changed it
      end
    end
    if not first then return end
    call('HSET', key.ticket(first.id), 'needs', first.needs)
    grant(first)
    leave_line(first)
    wake_for_lock(first.job)
  end
end

local function give_back(ticket)
  for _, lock in ipairs(locks_of(ticket)) do call('HDEL', key.holders(lock.name), ticket.id) end
  call('HDEL', key.ticket(ticket.id), 'slot')
  if ticket.key then
    for _, lane in ipairs(call('HKEYS', key.lanes())) do recall(lane, ticket.key) end
  end
end

local function discard(ticket)
  if ticket.state == 'waiting' then leave_line(ticket) else give_back(ticket) end
  call('ZREM', key.tickets(), ticket.id)
  call('DEL', key.ticket(ticket.id))
  hand_over()
end

-- `field` is 'ticket' or 'hold'. A running function keeps its slot, whatever becomes of its job.
local function let_go(job, field)
  local ticket = load_ticket(job[field])
  unset(job, field)
  if ticket and ticket.state ~= 'running' then discard(ticket) end
end

local function let_go_of_all(job)
  let_go(job, 'ticket')
  let_go(job, 'hold')
end

-- The function has really stopped, or its lease has run out.
local function stop_running(ticket)
  local job = load_job(ticket.job)
  local in_hold = job and job.hold == ticket.id
  if in_hold and now < tonumber(ticket.held_until) then
    set_state(ticket, 'held', ticket.held_until)
    call('HSET', key.ticket(ticket.id), 'tool', ticket.held_as)
  else
    discard(ticket)
  end
  if in_hold then wake_for_lock(job.id) end
end

-- `loan` is "ticket:run". A hold's ticket outlasts its runs, and word of an old one must not touch the next.
local function running_ticket(loan)
  local id, run = string.match(loan or '', '(.*):(.*)')
  local ticket = load_ticket(id)
  return ticket and ticket.state == 'running' and ticket.run == run and ticket
end

local function describe_holder(ticket)
  return {job_id = ticket.job, tool = ticket.tool, state = ticket.state, slot = ticket.slot,
    since = tonumber(ticket.since)}
end

local function holders_of(lock_name)
  local tickets = {}
  for _, id in ipairs(call('HKEYS', key.holders(lock_name))) do tickets[#tickets + 1] = load_ticket(id) end
  table.sort(tickets, function(a, b)
    if a.since ~= b.since then return tonumber(a.since) < tonumber(b.since) end
    return tonumber(a.place) < tonumber(b.place)
  end)
  return tickets
end

-- Names the holders of the narrowest full lock: stopping any other would not let this job run.
local function open_lock_question(job, ticket, question_id, text)
  local asking, holders = {id = question_id, type = 'lock', choices = {'wait', 'cancel'}}, {}
  local full = first_full(locks_of(ticket))
  for _, holder in ipairs(full and holders_of(full.name) or {}) do
    if #holders < 20 then holders[#holders + 1] = describe_holder(holder) end
    if not asking.victim and holder.preemptible and holder.job ~= job.id then
      asking.victim, asking.choices[3] = holder.id, 'stop_other'
      if #holders == 20 then holders[20] = describe_holder(holder) end
    end
  end
  open_question(job, asking, text, holders)
end
