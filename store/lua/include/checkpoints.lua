--@include job
-- A checkpoint points at the step that wrote its state, so a step that changes nothing stores nothing twice.

local function add_checkpoint(job, checkpoint)
  local list = key.checkpoints(job.id)
  if call('RPUSH', list, cjson.encode(checkpoint)) <= settings.max_checkpoints + 1 then return end
  -- The input, at the head of the list, always stays.
  local head = call('LPOP', list, 2)
  local dropped, oldest = cjson.decode(head[2]), cjson.decode(call('LINDEX', list, 0))
  call('LPUSH', list, head[1])
  if dropped.state ~= oldest.state and dropped.state ~= '0' then call('HDEL', key.states(job.id), dropped.state) end
end

local function add_notes(job, notes)
  for _, text in ipairs(notes and cjson.decode(notes) or {}) do
    call('RPUSH', key.notes(job.id), cjson.encode({step = tonumber(job.step), text = text}))
  end
end

local function drop_after(list, step, on_drop)
  while true do
    local last = call('LINDEX', list, -1)
    if not last or cjson.decode(last).step <= step then return end
    call('RPOP', list)
    if on_drop then on_drop(cjson.decode(last)) end
  end
end

-- Forget the states, notes and artifacts made after a checkpoint. Events and the error log stay.
local function restore(job, checkpoint)
  drop_after(key.checkpoints(job.id), checkpoint.step, function(later)
    if later.state ~= checkpoint.state then call('HDEL', key.states(job.id), later.state) end
  end)
  drop_after(key.notes(job.id), checkpoint.step)
  for name, stored in pairs((read_hash(key.artifacts(job.id)))) do
    local versions = cjson.decode(stored)
    while versions[1] and versions[#versions].step > checkpoint.step do
      call('HDEL', key.blobs(job.id), digits(table.remove(versions).step) .. ':' .. name)
    end
    if versions[1] then
      call('HSET', key.artifacts(job.id), name, cjson.encode(versions))
    else
      call('HDEL', key.artifacts(job.id), name)
    end
  end
  call('HDEL', key.states(job.id), 'output')
  set(job, {state = checkpoint.state, phase = checkpoint.next_phase, queue = checkpoint.queue})
end
