--@include finish admission

local function cancel_displaced(job)
  for _, older in ipairs(displaced(job)) do cancel(older, 'A newer job with its key took its place: ' .. job.id .. '.') end
end
