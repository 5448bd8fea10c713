--@include admit new_job
-- A hook of `app.on_end` is a kind. Its job is stored by the script that ends the job that it is about.

-- The moment, the hook and the random part of the ended job's id make it unique. People read its first characters.
local function id_for(job, number)
  local first = (tonumber(string.sub(job.id, 1, 7), 16) + now_us % 2 ^ 28 + number * 104729) % 2 ^ 28
  return string.format('%07x%x-%04x-8%03x-%s', first, number % 16, math.floor(now_us / 2 ^ 28) % 2 ^ 16, number, string.sub(job.id, 20))
end

local function start_end_hooks(job, hooks)
  for number, hook in ipairs(cjson.decode(hooks)) do
    if hook.statuses[job.status] and (not hook.kinds or hook.kinds[job.kind]) then
      local fields = {id = id_for(job, number), kind = hook.name, phase = 'run', queue = hook.queue, priority = 'normal',
        of_hook = true, headers = job.headers,
        title = job.kind .. ' job ' .. string.sub(job.id, 1, 8) .. ' ' .. job.status}
      count('unfinished')
      admit(new_job(fields, cjson.encode({record = cjson.encode(job)}), now_us))
    end
  end
end
