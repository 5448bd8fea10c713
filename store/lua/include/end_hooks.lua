--@include admit new_job
-- A hook of `app.on_end` is a kind. Its job is stored by the script that ends the job that it is about.

local function start_end_hooks(job, hooks)
  for _, hook in ipairs(cjson.decode(hooks)) do
    if hook.statuses[job.status] and (not hook.kinds or hook.kinds[job.kind]) then
      local digest = redis.sha1hex(hook.name .. job.id .. digits(now_us))
      local id = string.format('%s-%s-5%s-8%s-%s', string.match(digest, '(........)(....)(...)(...)(............)'))
      local fields = {id = id, kind = hook.name, phase = 'run', queue = hook.queue, priority = 'normal', of_hook = true,
        title = job.kind .. ' job ' .. string.sub(job.id, 1, 8) .. ' ' .. job.status}
      count('unfinished')
      admit(new_job(fields, cjson.encode({record = cjson.encode(job)}), now_us))
    end
  end
end
