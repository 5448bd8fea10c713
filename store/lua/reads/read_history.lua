-- The points of one ring of the history, oldest first, ending with the present one.
-- Inputs: width (the milliseconds that a point covers), size.
-- Replies: {first (the oldest point's number)}, with raw: the JSON in each point's place, which may be of an older turn.
local size, fields = tonumber(A.size), {}
local first = math.floor(now / A.width) - size + 1
for i = 1, size do fields[i] = A.width .. ':' .. digits((first + i - 1) % size) end
return {first = first}, call('HMGET', key('history'), unpack(fields))
