--@include admit
-- A schedule's stored state. Python works out its ticks. Whoever moves `next` on has that tick, so there is no leader.
local MAX_QUEUED = 100

local function load_schedule(name)
  local stored = call('HGET', key('schedules'), name)
  return stored and cjson.decode(stored)
end

local function save_schedule(schedule)
  call('HSET', key('schedules'), schedule.name, cjson.encode(schedule))
  local due = key('schedules_due', schedule.source)
  if schedule.paused or not schedule.next then call('ZREM', due, schedule.name) else call('ZADD', due, schedule.due, schedule.name) end
end

local function remove_schedule(schedule)
  call('HDEL', key('schedules'), schedule.name)
  call('ZREM', key('schedules_due', schedule.source), schedule.name)
end

-- `tick` has the schedule's name, revision and `expected` next tick as the caller read them, and what follows that.
local function is_current(schedule, tick)
  return schedule and schedule.revision == tick.revision and (tick.manual or not schedule.paused and schedule.next == tick.expected)
end

local function advance(schedule, tick, fault)
  if not tick.manual then schedule.next, schedule.due = tick.next, tick.due end
  schedule.behind_until = tick.behind_until or schedule.behind_until
  schedule.error = fault
  save_schedule(schedule)
end

local function overlaps(tick)
  local open = call('ZCARD', key('schedule_jobs', tick.name))
  return tick.overlap == 'skip' and open > 0 or tick.overlap == 'queue' and open > MAX_QUEUED
end

-- At the back, for a retried job too. Returns whether it must wait for those ahead.
local function join_schedule(job)
  local open = key('schedule_jobs', job.schedule)
  local waits = job.takes_turns and call('EXISTS', open) == 1
  call('ZADD', open, digits(now_us), job.id)
  return waits
end

local function start_tick(schedule, tick, job)
  job.schedule, job.scheduled_for, job.takes_turns = tick.name, tick.at, tick.overlap == 'queue' or nil
  schedule.last_at, schedule.last_job = tick.at, job.id
  advance(schedule, tick)
  if join_schedule(job) then park(job, 'overlap', 'queued') else admit(job) end
end

local function leave_schedule(job)
  local open = key('schedule_jobs', job.schedule)
  call('ZREM', open, job.id)
  local id = call('ZRANGE', open, 0, 0)[1]
  local first = id and load_job(id)
  if first and first.parked == 'overlap' then admit(first) end
end
