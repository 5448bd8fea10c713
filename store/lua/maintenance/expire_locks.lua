-- Free the slots whose time is up: a running call's lease, a hold, or a reservation that its job has not used.
-- Inputs: ids (of lock requests).
-- Replies: null.
--@include locks due
each_due(load_request, 'lock:', function(request, when)
  if held_off('lock:' .. request.id, when) then return end
  if request.state == 'running' then return stop_running(request) end
  if request.state ~= 'reserved' then return discard(request) end
  local job = load_job(request.job)
  -- A job on its way back to the call keeps the slot, or a slow phase would never get there in time.
  if job and job.token then reserve(request) else lapse(request) end
end)
hand_over() -- what an earlier script had no time for
