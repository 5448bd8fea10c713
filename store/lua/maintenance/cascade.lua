-- Bring one batch of children in line with their parent: canceled with it, and kept as long as it is.
-- Inputs: batch.
-- Replies: whether any parent has more.
--@include finish
local id = call('HRANDFIELD', key('cascades'))
if not id then return false end
local parent, from, size = load_job(id), tonumber(call('HGET', key('cascades'), id)), tonumber(A.batch)

local function keep_with_parent(child)
  local settled = child.expires_at and parent.expires_at and child.expires_at >= parent.expires_at
  if FINAL[child.status] and not settled then retain(child) end
end

local function cancel_with_parent(child, reason)
  if not FINAL[child.status] and not child.cancel and not child.ending then
    set(child, {canceled_with_parent = true})
    cancel(child, reason)
  elseif child.child_count then
    -- It has ended, but children of its own may not have.
    set(child, {cancel_upto = child.child_count})
    cascade(child)
  end
end

local function follow_parent()
  local children = call('LRANGE', key('children', id), from, from + size - 1)
  for i, child_id in ipairs(children) do
    local child = load_job(child_id)
    if child then
      keep_with_parent(child)
      if from + i <= (parent.cancel_upto or 0) then
        cancel_with_parent(child, 'Its parent job was canceled.')
      elseif child.on_parent_end == 'cancel' and (FINAL[parent.status] or parent.ending) and not FINAL[child.status] then
        cancel_with_parent(child, 'Its parent job ended.')
      end
    end
  end
  if #children < size then unset(parent, 'cancel_upto') end
  return #children == size
end

-- The parent expired, with its list, while no worker was up. The children that it kept would stay for ever.
local function release_orphans()
  for status in pairs(FINAL) do
    local index = key('index', status .. '+', 'parent:' .. id)
    local orphans = call('ZRANGE', index, 0, size - 1)
    for _, child_id in ipairs(orphans) do
      local child = load_job(child_id)
      if child then retain(child) else call('ZREM', index, child_id) end
    end
    if orphans[1] then return true end
  end
end

local more = (parent and follow_parent or release_orphans)()
if more then call('HSET', key('cascades'), id, from + size) else call('HDEL', key('cascades'), id) end
return call('EXISTS', key('cascades')) == 1
