-- One page of jobs, newest first: a merge of the narrowest index of each status, checked against the other indexes.
-- Inputs: statuses (of the indexes), index_keys, limit, oldest and newest (bounds on the order), before_id (among jobs
--   whose order is `newest`, only those with a lower id).
-- Replies: {jobs, cursor}, each absent if there is none. A page is cut short after SCAN_LIMIT entries.
--@include job
--@defer limits places
local SCAN_LIMIT, MAX_FETCH = 5000, 500
local wanted, limit = cjson.decode(A.index_keys), tonumber(A.limit)

local sources = {}
for _, status in ipairs(cjson.decode(A.statuses)) do
  local indexes, narrowest, size = {}, nil, nil
  for i, index_key in ipairs(wanted) do
    indexes[i] = key('index', status, index_key)
    local entries = call('ZCARD', indexes[i])
    if not size or entries < size then narrowest, size = i, entries end
  end
  if size > 0 then
    local index = table.remove(indexes, narrowest)
    local rank = call('ZCOUNT', index, '(' .. A.newest, '+inf')
    local stop = size - call('ZCOUNT', index, '-inf', '(' .. A.oldest)
    sources[#sources + 1] = {index = index, others = indexes, rank = rank, stop = stop, fetch = limit + 1, ids = {}, at = 1}
  end
end

local scanned = 0

-- Read on in an index, keeping the ids that all the others have too. The last one read stays as a mark of how far it got.
local function read_on(source)
  local ids = call('ZREVRANGE', source.index, source.rank, math.min(source.rank + source.fetch, source.stop) - 1)
  local last = ids[#ids]
  source.rank, source.fetch, scanned = source.rank + #ids, math.max(source.fetch, MAX_FETCH), scanned + #ids
  for _, other in ipairs(source.others) do
    local scores, both = ids[1] and call('ZMSCORE', other, unpack(ids)), {}
    for i = 1, #ids do
      if scores[i] then both[#both + 1] = ids[i] end
    end
    ids = both
  end
  source.mark = ids[#ids] ~= last and last
  ids[#ids + 1] = source.mark or nil
  source.ids, source.orders, source.at = ids, call('ZMSCORE', source.index, unpack(ids)), 1
end

local function head(source)
  if source.at > #source.ids and source.rank < source.stop then read_on(source) end
  return source.ids[source.at], tonumber(source.orders and source.orders[source.at] or -1)
end

local jobs, cursor = {}, nil
repeat
  local newest, id, order = nil, nil, -1
  for _, source in ipairs(sources) do
    local its_id, its_order = head(source)
    if its_id and (its_order > order or its_order == order and its_id > id) then newest, id, order = source, its_id, its_order end
  end
  if not newest then return {now = now, jobs = jobs[1] and jobs} end
  local shown_before = order == tonumber(A.newest) and id >= (A.before_id or '')
  local job = id ~= newest.mark and not shown_before and load_job(id)
  if job and #jobs == limit then break end
  if job and job.parked == 'admission' then job.parked = limits().why_held(job) end
  if job and job.parked then places().add_place(job) end
  jobs[#jobs + 1] = job or nil
  newest.at = newest.at + 1
  if not shown_before then cursor = digits(order) .. '.' .. id end
until cursor and scanned >= SCAN_LIMIT and newest.at > #newest.ids
return {now = now, jobs = jobs[1] and jobs, cursor = cursor}
