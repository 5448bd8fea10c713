--@include job
-- `max_cost`, in billionths of a dollar. A job that has one keeps `budget`: the limit, and what it and its descendants
-- have spent. Each job lists in `budgets` the jobs whose budgets cover it.
-- A call under way reserves the most that it can cost, so calls at the same time cannot overspend together.
local LOOK_AGAIN, CHECKED_AT_ONCE = 500, 100

local function set_budget(job, limit)
  if not job.budget then
    job.budgets = job.budgets or {}
    table.insert(job.budgets, job.id)
  end
  set(job, {budget = {limit = limit, spent = job.budget and job.budget.spent or job.usage and job.usage.nanodollars or 0}})
end

-- A reservation is named "JOB TOKEN CALL". With `verify`, those of steps that have lost their lease are dropped.
local function reserved(owner, verify)
  local name, total, checked = key('reservations', owner.id), 0, 0
  for reservation, amount in pairs((read_hash(name))) do
    local id, token = string.match(reservation, '(%S+) (%S+)')
    checked = checked + 1
    if verify and checked <= CHECKED_AT_ONCE and (load_job(id) or {}).token ~= token then
      call('HDEL', name, reservation)
    else
      total = total + amount
    end
  end
  return total
end

-- How much a call may cost, or nil and a reply. It waits for others rather than get less than it may need.
local function allowance(job, least, most)
  local allowed, busy = most, false
  for _, id in ipairs(job.budgets) do
    local owner = load_job(id)
    if not owner then return nil, {refused = 'gone', owner = id} end
    local left = owner.budget.limit - owner.budget.spent
    if left < least then return nil, {refused = 'spent', owner = id, budget = owner.budget} end
    local taken = reserved(owner)
    busy = busy or taken > 0 and left - taken < most and reserved(owner, true) > 0
    allowed = math.min(allowed, left)
  end
  if busy then return nil, {at = now + LOOK_AGAIN, for_budget = true} end
  return allowed
end

local function reserve(job, call_id, amount)
  for _, id in ipairs(job.budgets) do
    call('HSET', key('reservations', id), job.id .. ' ' .. job.token .. ' ' .. call_id, digits(amount))
    keep_at_least(key('reservations', id), WEEK / 7)
  end
end

local function spend(job, call_id, amount)
  for _, id in ipairs(job.budgets) do
    call('HDEL', key('reservations', id), job.id .. ' ' .. job.token .. ' ' .. call_id)
    local owner = load_job(id)
    if owner then set(owner, {budget = {limit = owner.budget.limit, spent = owner.budget.spent + amount}}) end
  end
end

-- For `retry`, so that a job can go on once the job that limited it has expired.
local function renew_budget(job, limit)
  local kept = {}
  for _, id in ipairs(job.budgets or {}) do kept[#kept + 1] = load_job(id) and id or nil end
  job.budgets = kept
  set_budget(job, limit)
end
