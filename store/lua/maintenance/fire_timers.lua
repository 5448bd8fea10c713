-- Wake the parked jobs whose timer is due, and expire the questions that nobody has answered.
-- Inputs: ids.
-- Replies: null.
--@defer overflow
--@include admit finish locks due
each_due(load_job, '', function(job)
  if job.token then return end
  if not job.wake_at then return set_timer(job, job.deadline) end
  if job.parked == 'delay' then
    admit(job)
    emit(job, 'job.woken', {reason = 'delay'})
    return job.share and overflow().cancel_displaced(job)
  end
  if job.parked ~= 'question' then return wake(job) end
  local asking = job.asking
  close_question(job, '{"outcome":"expired"}')
  if not asking.soft then
    return fail(job, 'QUESTION_EXPIRED', 'Nobody answered the question of phase "' .. job.phase .. '" in time.')
  end
  write_answer(job, asking.position, cjson.encode({type = asking.type, choice = 'expired'}))
  let_go(job, 'lock_request')
  wake(job)
end)
