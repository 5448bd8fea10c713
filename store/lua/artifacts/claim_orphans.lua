-- Look at the objects that are due. Those that a job still has are looked at again when it may have expired.
-- Inputs: batch, lease (until another sweep may have the orphans).
-- Replies: {more, orphans, claimed_until}.
--@include job artifact_versions
local due = call('ZRANGEBYSCORE', key('objects'), '-inf', now, 'LIMIT', 0, A.batch)
local orphans, kept, claimed_until = {}, {}, now + A.lease
for _, object in ipairs(due) do
  local id, token = string.match(object, '(.*)/(.*)%-')
  local job = load_job(id)
  if job and not kept[id] then
    kept[id] = {}
    each_object(id, function(its) kept[id][its] = true end)
  end
  local again = claimed_until
  if job and kept[id][object] then
    again = math.max(now + 1, job.expires_at or now + math.min(policy().keep_completed, policy().keep_unsuccessful))
  elseif job and job.token == token and job.uploads and job.uploads[object] then
    again = now + 2 * settings.lease
  else
    orphans[#orphans + 1] = object
  end
  call('ZADD', key('objects'), again, object)
end
return {more = #due == tonumber(A.batch), orphans = orphans[1] and orphans, claimed_until = claimed_until}
