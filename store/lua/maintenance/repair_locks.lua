-- Take lock requests that Redis has lost, as by eviction, out of the way of those that wait. It looks at samples.
-- Inputs: none.
-- Replies: how many it found.
--@include locks
local FRONT, SAMPLE, found, checked = 10, 50, 0, {}
local lanes, any = read_hash(key('lanes'))

local function free_lost_holders(lock)
  if checked[lock.name] then return end
  checked[lock.name] = true
  for _, field in ipairs(call('HRANDFIELD', key('holders', lock.name), SAMPLE)) do
    local id = string.match(field, '^[^#]*')
    -- While its timer is there, its call may still be running.
    if call('EXISTS', key('lock_request', id)) == 0 and not call('ZSCORE', key('timers'), 'lock:' .. id) then
      local label = call('HGET', key('holders', lock.name), field)
      call('HDEL', key('holders', lock.name), field)
      call('ZREM', key('held_keys'), id)
      found, slots_taken[lock.name] = found + 1, nil
      if lock.named then restock(lock, lock.per_host and string.match(label, '^[^/]*') or '') end
    end
  end
end

for lane in pairs(lanes) do
  for _, id in ipairs(call('ZRANGE', key('waiters', lane), 0, FRONT - 1)) do
    local request = load_request(id)
    if request then
      for _, need in ipairs(needs_of(request)) do free_lost_holders(need.lock) end
      if request.key and found > 0 then recall(lane, request.key) end
    else
      found = found + 1
      leave_wait_queue({id = id, lane = lane})
    end
  end
end
-- A job whose own request was lost asks again.
for _, id in ipairs(call('ZRANGE', key('index', 'waiting_lock', 'all'), 0, FRONT - 1)) do
  local job = load_job(id)
  if job and job.format == FORMAT and job.parked == 'lock' and not (load_request(job.lock_request) or load_request(job.hold)) then
    found = found + 1
    wake_for_lock({job = id})
  end
end
if any > 0 and found > 0 then hand_over() end
return found
