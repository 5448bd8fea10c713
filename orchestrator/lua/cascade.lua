--@include finish
-- Bring one batch of children in line with their parent: canceled with it, and kept as long as it is.
local id = call('HRANDFIELD', key.cascades())
if not id then return false end

local parent, from, size = load_job(id), tonumber(call('HGET', key.cascades(), id)), tonumber(A.batch)
local children = call('LRANGE', key.children(id), from, from + size - 1)
if #children < size then call('HDEL', key.cascades(), id) else call('HSET', key.cascades(), id, from + size) end

for _, child_id in ipairs(children) do
  local child = parent and load_job(child_id)
  if child and FINAL[child.status] then
    if not child.expires_at or not parent.expires_at or number(child, 'expires_at') < number(parent, 'expires_at') then
      retain(child)
    end
  elseif child and from < number(parent, 'doomed') then
    cancel(child, 'Its parent job was canceled.')
  end
  from = from + 1
end
if parent and #children < size then unset(parent, 'doomed') end
return call('EXISTS', key.cascades()) == 1
