--@include admit
-- The end of a job's turn. If it completed, its messages are added to its thread.
local MOST_TURNS = 1000

local function end_thread_turn(job)
  local line, turns = key('thread_line', job.thread), key('thread', job.thread)
  local turn = job.status == 'completed' and call('HGET', key('job', job.id), 'turn')
  if turn and call('RPUSH', turns, merge(cjson.encode({job_id = job.id, at = now}), turn)) > MOST_TURNS then call('LPOP', turns) end
  call('HDEL', key('job', job.id), 'turn')
  job.in_line = nil
  call('LREM', line, 1, job.id)
  local first = call('LINDEX', line, 0)
  if not first then call('PEXPIRE', turns, policy().keep_threads or settings.keep_threads) end
  local following = first and load_job(first)
  if following and following.parked == 'thread' then admit(following) end
end
