-- A page of a step's journal: the entries written since the caller last read.
-- Inputs: the step's fence; offset and mark (the length of the log that the caller has read, and its last line).
-- Replies: {offset, mark, more, reset}, with raw: field, entry and answer for each entry, '' for what is absent.
--   `reset` says that what the caller has is of another journal.
local LINES, BYTES = 500, 1000000
local log, journal = key('journal_log', A.job), key('journal', A.job)
local page = {offset = tonumber(A.offset), mark = A.mark}
if page.offset > 0 and call('LINDEX', log, page.offset - 1) ~= A.mark then page = {offset = 0, reset = true} end

local lines, raw, seen, size = call('LRANGE', log, page.offset, page.offset + LINES - 1), {}, {}, 0
page.more = #lines == LINES
for _, line in ipairs(lines) do
  local field = string.match(line, ' (.*)')
  if not seen[field] then
    if size > BYTES then
      page.more = true
      break
    end
    local stored = call('HMGET', journal, field, 'answer:' .. field)
    raw[#raw + 1], raw[#raw + 2], raw[#raw + 3] = field, stored[1] or '', stored[2] or ''
    seen[field], size = true, size + #(stored[1] or '') + #(stored[2] or '')
  end
  page.offset, page.mark = page.offset + 1, line
end
return page, raw
