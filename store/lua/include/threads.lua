--@include job
-- The jobs of a thread take turns, in the order in which they would otherwise have been admitted.

-- Returns whether it is this job's turn.
local function join_thread(job)
  local line = key('thread_line', job.thread)
  if not job.in_line then
    set(job, {in_line = true})
    call('RPUSH', line, job.id)
    call('PERSIST', key('thread', job.thread))
  end
  return call('LINDEX', line, 0) == job.id
end
