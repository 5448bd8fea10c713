--@include job
--@defer artifact_versions streams
-- A checkpoint names the field of the job's hash that holds its `state`, so a step that changes nothing stores nothing.
-- With a `base`, that field holds only the difference from the whole state in the field `base`.

local function uses(checkpoint, field) return field == checkpoint.state or field == checkpoint.base end

local function drop_states(job, dropped, kept)
  for _, field in ipairs({dropped.state, dropped.base}) do
    if field ~= '0' and not uses(kept, field) then call('HDEL', key('job', job.id), field) end
  end
end

local function add_checkpoint(job, next_phase)
  local list = key('checkpoints', job.id)
  local checkpoint = {step = job.step, phase = job.phase, next_phase = next_phase, at = now, state = job.state,
    streamed = job.stream and job.stream.size, base = job.base,
    definition = job.first_definition and job.definition, version = job.first_definition and job.version}
  if call('RPUSH', list, cjson.encode(checkpoint)) <= settings.max_checkpoints + 1 then return end
  -- The input, at the head of the list, always stays.
  local head = call('LPOP', list, 2)
  drop_states(job, cjson.decode(head[2]), cjson.decode(call('LINDEX', list, 0)))
  call('LPUSH', list, head[1])
end

local function add_note(job, text) call('RPUSH', own_key(job, 'notes'), cjson.encode({step = job.step, text = text})) end

local function add_notes(job, notes)
  for _, text in ipairs(notes and cjson.decode(notes) or {}) do add_note(job, text) end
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
  changes_of(job)
  drop_after(key('checkpoints', job.id), checkpoint.step, function(later) drop_states(job, later, checkpoint) end)
  drop_after(key('notes', job.id), checkpoint.step)
  for name, stored in pairs((read_hash(key('artifacts', job.id)))) do
    local versions = cjson.decode(stored)
    while versions[1] and versions[#versions].step > checkpoint.step do
      artifact_versions().drop_version(job, name, table.remove(versions))
    end
    if versions[1] then
      call('HSET', key('artifacts', job.id), name, cjson.encode(versions))
    else
      call('HDEL', key('artifacts', job.id), name)
    end
  end
  call('HDEL', key('job', job.id), 'output')
  if job.stream then streams().restore_stream(job, checkpoint.streamed) end
  job.state, job.base = checkpoint.state, checkpoint.base
  if job.first_definition then
    job.definition, job.version = checkpoint.definition or job.first_definition, checkpoint.version or job.first_version
  end
end
