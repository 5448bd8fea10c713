-- A model's rates and its pause, for the whole fleet. A call's tokens are known only once it ends, so they are counted
-- in buckets that can be corrected: a hash per meter, of a bucket's start -> its amount.
local BUCKETS, DAY = 120, 24 * 3600 * 1000
local FIRST_GUESS, LONGEST_PAUSE, STAGGER, OVERDUE = 1000, 60000, 20, 10000

local function meter(model, name, limit, period, amount)
  local width, counted, used = math.ceil(period / BUCKETS), {}, 0
  local its_key = key('model_use', name, model)
  for start, value in pairs((read_hash(its_key))) do
    local leaves = start + width + period
    if leaves <= now then call('HDEL', its_key, start) else
      counted[#counted + 1], used = {leaves, tonumber(value)}, used + value
    end
  end
  table.sort(counted, function(a, b) return a[1] < b[1] end)
  return {key = its_key, limit = limit, period = period, width = width, counted = counted, used = used, amount = amount}
end

-- When there is room for this call and for those `ahead` of it, which are taken to be of the usual size.
-- A call that is larger than the limit goes alone.
local function opening(m, ahead)
  local short = m.used + math.min(m.amount, m.limit) + math.min(m.usual or m.amount, m.limit) * ahead - m.limit
  if short <= 0 then return now end
  for _, bucket in ipairs(m.counted) do
    short = short - bucket[2]
    if short <= 0 then return bucket[1] end
  end
  -- It needs room that those ahead have yet to take and give back. Their sizes are a guess, and a call that woke late
  -- would leave its room unused, so it looks again well before.
  return now + math.ceil(m.period * math.max(1, short / m.limit / 2) / 2)
end

local function count_in(m)
  local bucket = digits(now - now % m.width)
  call('HINCRBY', m.key, bucket, digits(m.amount))
  keep_at_least(m.key, m.period + m.width)
  return bucket
end

-- Or a canceled batch would hold up new calls for as long as it would have taken. False if there are more to drop.
local function drop_absent_waiters(queue)
  for _ = 1, 200 do
    local first = call('ZRANGE', queue, 0, 0)[1]
    if not first then return true end
    local job = load_job(first)
    local due = job and not FINAL[job.status] and job.model_due
    if first == A.job or (due and due + OVERDUE > now) then return true end
    call('ZREM', queue, first)
  end
end

-- Returns the meters to count the call in, or nil and a reply that says when to ask again.
local function admit_model_call(job, model, state)
  local meters, queue, paused = {}, key('model_waiters', model), tonumber(state.paused_until or 0)
  if paused > now and A.has_fallback then
    call('ZREM', queue, job.id)
    return nil, {paused = paused}
  end
  if A.calls then meters.calls = meter(model, 'calls', tonumber(A.calls), tonumber(A.calls_period), 1) end
  if A.tokens then
    local expected = A.prompt * (state.prompt_scale or 1) + (state.reply_tokens or math.min(FIRST_GUESS, A.tokens / 10))
    meters.tokens = meter(model, 'tokens', tonumber(A.tokens), tonumber(A.tokens_period), math.ceil(expected))
    meters.tokens.usual = tonumber(state.call_tokens or expected)
  end
  if paused <= now and not next(meters) then return meters end
  if not drop_absent_waiters(queue) then return nil, {at = now + 1} end
  local ahead = call('ZRANK', queue, job.id) or call('ZCARD', queue)
  local at = paused > now and paused + math.min(STAGGER * ahead, paused - now) or now
  for _, m in pairs(meters) do at = math.max(at, opening(m, ahead)) end
  if at <= now then return meters end
  call('ZADD', queue, 'NX', digits(now_us), job.id)
  keep_at_least(queue, at - now + OVERDUE)
  job.model_due = at
  return nil, {at = at}
end

local function begin_model_call(job, model, meters)
  if job.model_due then call('ZREM', key('model_waiters', model), job.id) end
  job.model_due = nil
  if meters.calls then count_in(meters.calls) end
  return meters.tokens and {bucket = count_in(meters.tokens), tokens = meters.tokens.amount}
end

-- Each 429 that follows a pause doubles the next one, unless the provider said how long.
local function pause_model(name, state, asked)
  local paused = tonumber(state.paused_until or 0)
  if paused > now and not asked then return end
  local strikes = paused + LONGEST_PAUSE > now and tonumber(state.strikes or 0) or 0
  local ends = now + (asked or math.min(1000 * 2 ^ strikes, LONGEST_PAUSE))
  call('HSET', name, 'paused_until', digits(math.max(paused, ends)), 'strikes', strikes + (paused > now and 0 or 1))
  keep_at_least(name, ends - now + LONGEST_PAUSE)
end

-- `ended` has the model; what `begin_model_call` booked; prompt, input_tokens, output_tokens; or limited, pause.
local function end_model_call(job, ended)
  local name = key('model', ended.model)
  local state = read_hash(name)
  local used, tokens = (ended.input_tokens or 0) + (ended.output_tokens or 0), key('model_use', 'tokens', ended.model)
  if ended.booked and call('HEXISTS', tokens, ended.booked.bucket) == 1 then
    call('HINCRBY', tokens, ended.booked.bucket, digits(used - ended.booked.tokens))
  end
  if ended.booked and used > 0 then
    local function average(earlier, latest) return earlier and 0.9 * earlier + 0.1 * latest or latest end
    call('HSET', name, 'reply_tokens', tostring(average(state.reply_tokens, ended.output_tokens)),
      'call_tokens', tostring(average(state.call_tokens, used)),
      'prompt_scale', tostring(average(state.prompt_scale, ended.input_tokens / math.max(ended.prompt, 1))))
    keep_at_least(name, DAY)
  end
  if ended.limited then
    pause_model(name, state, ended.pause)
    job.model_refusals = (job.model_refusals or 0) + 1
  elseif used > 0 then
    job.model_refusals = nil
    if state.strikes and tonumber(state.paused_until) <= now then call('HDEL', name, 'strikes') end
  end
end
