--@include finish holders
-- Taking a slot from its holder, on a person's word.

-- False if the victim has let go, or may no longer be stopped.
local function preempt(job, request, victim, who)
  local holder = victim and load_job(victim.job)
  if not (victim and victim.preemptible) or (holder and holder.ending) then return false end
  if victim.state == 'waiting' or victim.state == 'lapsed' then return false end
  -- Ahead of everyone but those who did the same earlier.
  leave_wait_queue(request)
  update_request(request, 'place', digits(next_in_sequence() - 2 ^ 52))
  join_wait_queue(request)
  if holder then
    cancel(holder, 'It was stopped' .. (who or '') .. ' so that job ' .. job.id .. ' could use ' .. request.tool .. '.')
  end
  hand_over()
  return true
end
