-- Cancel a job that holds what this one waits for, and put this one first in line.
-- Inputs: job, holder (a job's id), answer (for its open question, if any), who, upgraded.
-- Replies: null for no such job, {refused, job}, or {job}.
--@include changeable preemption
local job = load_job(A.job)
if not job then return nil end
if needs_upgrade(job) or job.format > FORMAT then return {refused = 'format', job = job} end
local request = job.parked == 'lock' and load_request(job.lock_request)
if not request or request.state ~= 'waiting' then return {refused = 'not_waiting', job = job} end

local full = first_full(request)
for _, victim in ipairs(full and holders_among(call('HKEYS', key('holders', full.lock.name))) or {}) do
  if victim.job == A.holder and makes_room(victim, job, request, full) and not (load_job(victim.job) or {}).ending then
    close_question(job, merge('{"outcome":"answered"}', A.answer))
    preempt(job, request, victim, A.who)
    return {job = job}
  end
end
return {refused = 'holder', job = job}
