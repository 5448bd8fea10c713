-- Give the lease to one delivery of a ready step. Every other delivery is stale.
-- Inputs: the step's fence; kind, phase, definition, worker, phase_limit, job_limit, handles_phase, handles_job.
-- Replies: 'stale'; 'forwarded' if other workers suit the job better; or {job}, with raw: its state and that state's
--   base, or the compensation that is due.
--@include begin_step
--@defer profiles admission
local job = load_job(A.job)
if not job or job.step ~= tonumber(A.step) or task_phase(job) ~= A.phase or job.kind ~= A.kind then return 'stale' end
-- A newer format is left ready, and its message is published again until a newer worker takes it.
if job.format ~= FORMAT then return 'stale' end

-- With the token already set, this is the same claim again after its reply was lost.
if job.token ~= A.token then
  if not job.list or job.last_token == A.token then return 'stale' end
  if job.definition ~= A.definition and string.sub(job.list, 1, 1) ~= '@' then
    local profile, rank = profiles().best_profile(job)
    if rank > 1 and profile.definitions[job.kind] ~= A.definition then
      make_ready(job, string.sub(job.list, -1) == '0', profile.id)
      return 'forwarded'
    end
  end
  local controlled = job.admitted or call('HEXISTS', key('routes'), job.kind .. ' controlled') == 1
  if controlled and admission().hold_back(job) then return 'stale' end
  job.pausing = nil
  begin_step(job)
end

if job.ending then return {job = job}, {call('LINDEX', key('compensations', job.id), -1)} end
return {job = job}, call('HMGET', key('job', job.id), unpack({job.state, job.base}))
