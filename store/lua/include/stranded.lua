--@include profiles
-- Jobs that need a tool which no live worker has. Each is a member "TOOL KIND PHASE ID" of one set, in order of name.

local function strand(job, tool)
  sleep(job, 'worker')
  set(job, {stranded = table.concat({tool, job.kind, task_phase(job), job.id}, ' ')})
  call('ZADD', key('stranded'), 0, job.stranded)
end

-- Send a batch of them to the workers that have come since.
local function wake_stranded()
  local after = '-'
  for _ = 1, 50 do
    local member = call('ZRANGEBYLEX', key('stranded'), after, '+', 'LIMIT', 0, 1)[1]
    if not member then return end
    local need, tool, id = string.match(member, '^((%S+) .*) (%S+)$')
    local job = load_job(id)
    local waits = job and job.parked == 'worker' and job.stranded == member
    local profile = waits and best_profile(job, tool)
    if profile then
      unset(job, 'stranded')
      make_ready(job, false, profile.id)
      emit(job, 'job.woken', {reason = 'worker'})
    end
    if profile or not waits then call('ZREM', key('stranded'), member) else after = '(' .. need .. '!' end
  end
end
