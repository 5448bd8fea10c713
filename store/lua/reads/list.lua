-- One page of jobs, newest first: a merge of the narrowest index of each shelf.
local SCAN_LIMIT = 5000
local wanted, limit = cjson.decode(A.facets), tonumber(A.limit)

local sources = {}
for _, shelf in ipairs(cjson.decode(A.shelves)) do
  local narrowest, size
  for _, facet in ipairs(wanted) do
    local entries = call('ZCARD', key.index(shelf, facet))
    if not size or entries < size then narrowest, size = facet, entries end
  end
  if size > 0 then sources[#sources + 1] = {shelf = shelf, index = key.index(shelf, narrowest), from = A.newest, at = 1} end
end

local function peek(source)
  if not source.rows or (source.at > #source.rows and #source.rows > 0) then
    source.rows = call('ZREVRANGEBYSCORE', source.index, source.from, A.oldest, 'WITHSCORES', 'LIMIT', 0, limit + 1)
    source.at = 1
    if source.rows[1] then source.from = '(' .. digits(tonumber(source.rows[#source.rows])) end
  end
  return source.rows[source.at], tonumber(source.rows[source.at + 1] or -1)
end

local function matches(shelf, id)
  for _, facet in ipairs(wanted) do
    if #wanted > 1 and not call('ZSCORE', key.index(shelf, facet), id) then return false end
  end
  return call('EXISTS', key.job(id)) == 1
end

local jobs, cursor = {}, nil
for _ = 1, SCAN_LIMIT do
  local newest, newest_id, newest_order = nil, nil, -1
  for _, source in ipairs(sources) do
    local id, order = peek(source)
    if order > newest_order then newest, newest_id, newest_order = source, id, order end
  end
  if not newest then return {jobs = jobs[1] and jobs or nil} end
  if matches(newest.shelf, newest_id) then
    if #jobs == limit then break end
    jobs[#jobs + 1] = read_hash(key.job(newest_id))
    jobs[#jobs].id = newest_id
  end
  newest.at, cursor = newest.at + 2, digits(newest_order)
end
return {jobs = jobs[1] and jobs or nil, cursor = cursor}
