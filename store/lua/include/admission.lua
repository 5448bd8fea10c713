--@include schedule limits
-- Which new job of a kind is published next. Each waits in its share, with no message. The shares take turns by weight,
-- and only a few jobs are let through ahead of the workers, so that a share that arrives later waits behind only those.
local AHEAD, SPARE_TURNS = 8, 50

local function state(kind, field) return tonumber(call('HGET', key('admission', kind), field) or 0) end

-- The reconciler looks at this share then, or with no share goes on with the kind's unfinished work.
local function look_again(kind, share, at) call('ZADD', key('timers'), 'LT', at, 'admit:' .. kind .. ':' .. (share or '')) end

-- The share's next job and its priority's rank, if it may start now.
local function next_of(kind, share)
  local id = call('ZRANGE', key('share_held', kind, share), 0, 0)[1]
  if not id then return nil end
  local why, opens = blocked(kind, share)
  if opens then look_again(kind, share, opens) end
  if why then return nil end
  local job = load_job(id)
  return job, RANK[job.priority]
end

-- Give a share a turn, one step of its weight after the latest that was served. Returns the rank of that turn.
local function take_turn(kind, share)
  local job, rank = next_of(kind, share)
  if not job then return nil end
  local at = state(kind, 'clock' .. rank) + 1 / (limits_of(kind, job.key).weight or 1)
  call('ZADD', key('turns', kind, rank), 'NX', string.format('%.6f', at), share)
  return rank
end

local function count_as_active(job)
  call('ZADD', key('share_active', job.kind, job.share), job.order, job.id)
end

-- A retry may go on in a phase with another queue. If that is slow or unserved, it must not hold up the kind's new jobs.
local function is_on_first_queue(job)
  if not job.first_step then return true end
  local first = route_of(job.kind, cjson.decode(call('LINDEX', key('checkpoints', job.id), 0)).next_phase)
  return not first or first == job.queue
end

-- Returns whether it took one of the places ahead of the workers.
local function let_through(job, rank)
  local kind = job.kind
  call('ZREM', key('share_held', kind, job.share), job.id)
  call('HINCRBY', key('admission', kind), 'held', -1)
  count_as_active(job)
  if limits_of(kind, job.key).calls then
    call('ZADD', key('key_starts', kind, job.key or ''), '+inf', job.id)
    call('PERSIST', key('key_starts', kind, job.key or ''))
    job.rated = true
  end
  make_ready(job)
  job.admitted = true
  return is_on_first_queue(job) and call('SADD', key('admitted', kind, rank), job.id)
end

-- A turn may be out of date, since nothing takes one back. Such a share is put where it now belongs.
local function release(kind, rank)
  if not rank then return end
  local room, spare, others = AHEAD - call('SCARD', key('admitted', kind, rank)), 0, {}
  while room > 0 do
    if spare == SPARE_TURNS then
      look_again(kind, nil, now)
      break
    end
    local turn = call('ZPOPMIN', key('turns', kind, rank))
    if not turn[1] then break end
    local job, its_rank = next_of(kind, turn[1])
    if its_rank == rank then call('HSET', key('admission', kind), 'clock' .. rank, turn[2]) end
    if its_rank == rank and let_through(job, rank) then room = room - 1 else spare = spare + 1 end
    others[job and take_turn(kind, turn[1]) or rank] = true
  end
  for other in pairs(others) do
    if other ~= rank then release(kind, other) end
  end
end

local function review(kind, share) release(kind, take_turn(kind, share)) end

local function join_share(job)
  set(job, {share = share_of(job)})
  call('ZINCRBY', key('shares', job.kind), 1, job.share)
end

local function hold(job)
  park(job, 'admission', 'queued')
  -- One at a time means in order, so then a priority does not overtake.
  local rank = limits_of(job.kind, job.key).concurrency == 1 and 0 or RANK[job.priority]
  call('ZADD', key('share_held', job.kind, job.share), digits(rank * 2 ^ 51 + job.order), job.id)
  call('HINCRBY', key('admission', job.kind), 'held', 1)
end

local function enter(job)
  join_share(job)
  hold(job)
  review(job.kind, job.share)
end

-- It is no longer ahead of the workers.
local function make_room(job)
  if not job.admitted then return end
  unset(job, 'admitted')
  call('SREM', key('admitted', job.kind, RANK[job.priority]), job.id)
  release(job.kind, RANK[job.priority])
end

local function settle_rate(job, began)
  if not job.rated then return end
  unset(job, 'rated')
  local starts, period = key('key_starts', job.kind, job.key or ''), limits_of(job.kind, job.key).period or 1
  if began then call('ZADD', starts, now, job.id) else call('ZREM', starts, job.id) end
  call('ZREMRANGEBYSCORE', starts, '-inf', now - period)
  if call('ZCOUNT', starts, '+inf', '+inf') == 0 then call('PEXPIRE', starts, period) end
end

-- Whether its key has been paused, or given a tighter limit, since the job was let through.
local function is_outdated(job)
  local limits = limits_of(job.kind, job.key)
  if limits.paused or limits.calls and not job.rated then return true end
  return limits.concurrency and call('ZCARD', key('share_active', job.kind, job.share)) > limits.concurrency
end

-- All that its share has ahead of the workers go back together, so that the oldest is let through again first.
local function take_back(job)
  local kind, jobs = job.kind, {[job] = true}
  for rank = 0, 2 do
    for _, id in ipairs(call('SMEMBERS', key('admitted', kind, rank))) do
      if load_job(id).share == job.share then jobs[load_job(id)] = true end
    end
  end
  for one in pairs(jobs) do
    unset(one, 'admitted')
    call('SREM', key('admitted', kind, RANK[one.priority]), one.id)
    call('ZREM', key('share_active', kind, one.share), one.id)
    settle_rate(one, false)
    hold(one)
  end
  take_turn(kind, job.share)
  for rank = 0, 2 do release(kind, rank) end
end

-- A worker is about to claim the job's step. Returns whether it must wait after all.
local function hold_back(job)
  if job.admitted and is_outdated(job) then
    take_back(job)
    return true
  elseif limits_of(job.kind, job.key).paused then
    park(job, 'paused', job.ending and 'compensating' or is_new(job) and 'queued' or 'waiting')
    call('ZADD', key('paused_jobs', job.kind), job.order, job.id)
    emit(job, 'job.waiting', {reason = 'paused'})
  elseif not job.share and is_new(job) then
    enter(job) -- it was queued before its kind had limits
    return true
  else
    settle_rate(job, true)
  end
  make_room(job)
  return job.parked ~= nil
end

-- The job has ended, or goes back to its delay.
local function leave(job)
  local kind, share = job.kind, job.share
  if job.parked == 'paused' then call('ZREM', key('paused_jobs', kind), job.id) end
  if not share then return end
  unset(job, 'share')
  if call('ZREM', key('share_active', kind, share), job.id) == 0 then
    call('HINCRBY', key('admission', kind), 'held', -call('ZREM', key('share_held', kind, share), job.id))
  end
  settle_rate(job, false)
  local last = tonumber(call('ZINCRBY', key('shares', kind), -1, share)) <= 0
  if last then call('ZREM', key('shares', kind), share) else review(kind, share) end
  make_room(job)
  if last and call('EXISTS', key('shares', kind)) == 0 then
    call('UNLINK', key('turns', kind, 0), key('turns', kind, 1), key('turns', kind, 2))
    call('HDEL', key('admission', kind), 'held', 'clock0', 'clock1', 'clock2')
  end
end

local function unfinished(kind, job_key) return tonumber(call('ZSCORE', key('shares', kind), '0:' .. (job_key or '')) or 0) end

local function has_label(job, label)
  for _, its in ipairs(job.label_keys or {}) do
    if its == 'label:' .. label then return true end
  end
end

-- The jobs that `overflow="cancel_oldest"` cancels for one that has just entered. A tenant's cancels no other's.
local function displaced(job)
  local limits, jobs = limits_of(job.kind, job.key), {}
  if limits.overflow ~= 'cancel_oldest' or not limits.concurrency or job.share ~= '0:' .. (job.key or '') then return jobs end
  local excess = math.min(unfinished(job.kind, job.key) - limits.concurrency, 20)
  for _, name in ipairs({'share_active', 'share_held'}) do
    for _, id in ipairs(excess > 0 and call('ZRANGE', key(name, job.kind, job.share), 0, job.scope and 100 or excess) or {}) do
      if id ~= job.id and excess > 0 and (not job.scope or has_label(load_job(id), job.scope)) then
        excess = excess - 1
        jobs[#jobs + 1] = not load_job(id).ending and load_job(id) or nil
      end
    end
  end
  return jobs
end
