-- Take back the steps whose lease has run out, and make them ready for another worker.
-- Inputs: ids.
-- Replies: null.
--@include finish due
each_due(load_job, '', function(job, when)
  if not job.token or when == job.deadline or held_off(job.id, when) then return end
  -- A worker that has renewed since then is alive, so the fault was this step's own process.
  local heard_until = tonumber(call('ZSCORE', key('heartbeats'), job.worker) or 0)
  abandon(job, heard_until > when + settings.lease / 2 and 'crash' or 'lost')
end)
