--@include admit
-- What a parent and its children tell each other.

-- The children of one `ctx.map` share a window: only so many run at once, and the others are held in order.
local function held_entry(job) return job.window .. ':' .. job.order .. ':' .. job.id end

local function admit_child(job, parent)
  local room = job.window and parent and parent.windows[job.window]
  if room == 0 then
    park(job, 'held', 'queued')
    return call('ZADD', own_key(parent, 'held'), 0, held_entry(job))
  end
  if room then
    changes_of(parent)
    parent.windows[job.window], job.in_window = room - 1, true
  end
  admit(job)
end

local function leave_window(job, parent)
  if not job.in_window then return call('ZREM', key('held', parent.id), held_entry(job)) end
  job.in_window, parent.windows[job.window] = nil, parent.windows[job.window] + 1
  if parent.cancel_upto then return end
  local entry = call('ZRANGEBYLEX', key('held', parent.id), '(' .. job.window .. ':', '(' .. job.window .. ';', 'LIMIT', 0, 1)[1]
  if entry then
    call('ZREM', key('held', parent.id), entry)
    admit_child(load_job(string.sub(entry, -36)), parent)
  end
end

local function tell_parent(job)
  local parent = job.parent_id and load_job(job.parent_id)
  if not parent then return end
  set(parent, {open_children = math.max(0, (parent.open_children or 0) - 1)})
  if job.window then leave_window(job, parent) end
  if call('SREM', key('awaited', parent.id), job.id) == 0 or parent.parked ~= 'children' then return end
  local total = parent.awaiting
  local done = total - call('SCARD', key('awaited', parent.id))
  -- One event per percent, so that a wide fan-out does not push the parent's other events out.
  if math.floor(100 * done / total) > math.floor(100 * (done - 1) / total) then
    emit(parent, 'children.progress', {done = done, total = total})
  end
  if done >= (parent.enough or total) then wake(parent) end
end
