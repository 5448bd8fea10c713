--@include finish clock
-- Act on whatever is due: slots, leases, deadlines and timers. Returns whether a batch was full.
local batch, full = tonumber(A.batch), false

local function each_due(name, load, act, by)
  local ids = due(name, batch, by)
  full = full or #ids == batch
  for _, id in ipairs(ids) do
    -- An earlier entry of this batch may have moved this one.
    local score = call('ZSCORE', name, id)
    if score and tonumber(score) <= (by or now) then
      call('ZREM', name, id)
      local record = load(id)
      if record then act(record) end
    end
  end
end

local function lapse(ticket)
  if ticket.state == 'running' then return stop_running(ticket) end
  if ticket.state ~= 'reserved' then return discard(ticket) end
  local job = load_job(ticket.job)
  -- A job on its way back to the call keeps the slot, or a slow phase would never get there in time.
  if job and job.token then return set_state(ticket, 'reserved', now + settings.reservation) end
  give_back(ticket)
  set_state(ticket, 'lapsed')
  hand_over()
end

local function ring(job)
  if job.parked ~= 'question' then return wake(job) end
  local asking = cjson.decode(job.asking)
  close_question(job, '{"outcome":"expired"}')
  if not asking.soft then
    return fail(job, 'QUESTION_EXPIRED', 'Nobody answered the question of phase "' .. job.phase .. '" in time.')
  end
  call('HSET', key.journal(job.id), 'answer:' .. asking.position, cjson.encode({type = asking.type, choice = 'expired'}))
  let_go(job, 'ticket')
  wake(job)
end

local hold_until, since = recovering()
call('HSET', key.clock(), 'tick', now, 'hold_until', hold_until or 0, 'since', since or now)
call('PEXPIRE', key.clock(), WEEK)
renew_shared_keys()

-- An outage is no excuse for a worker that had missed several renewals before it began.
local lapsed_by = hold_until and math.min(now, since + HOLD_OFF) or now
each_due(key.tickets(), load_ticket, lapse, lapsed_by)
each_due(key.leases(), load_job, function(job) abandon(job, 'crash') end, lapsed_by)
if not hold_until then
  each_due(key.deadlines(), load_job, time_out)
  each_due(key.heartbeats(), tostring, function(worker) call('HDEL', key.workers(), worker) end)
end
each_due(key.timers(), load_job, ring)
return full
