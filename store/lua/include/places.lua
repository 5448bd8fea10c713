--@include holders
-- For reads: what a waiting job's record does not hold, since it changes as others come and go.

-- Adds the job's place among those who wait for its tool or its groups, from 1, who is in its way, and why it
-- may wait for long.
local function add_place(job)
  if job.parked == 'worker' then
    job.detail = 'No live worker has the tool "' .. string.match(job.stranded or '', '^%S*') .. '".'
  end
  local request = job.parked == 'lock' and load_request(job.lock_request)
  if not request or request.state ~= 'waiting' then return end
  local needs = needs_of(request)
  local lanes = rival_lanes(needs)
  lanes[request.lane] = true
  job.place, job.detail = 1, why_never(request, needs)
  local holders, victim = holders_in_the_way(job, request)
  job.holders, job.stoppable = holders[1] and holders, victim and victim.job
  for lane in pairs(lanes) do
    job.place = job.place + call('ZCOUNT', key('waiters', lane), '-inf', '(' .. request.place)
  end
end
