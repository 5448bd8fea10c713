-- Store new jobs of one kind, all or none. Where a key or an equal input already has a job, name that.
-- Inputs: kind, revision (of the catalog entry that the inputs were checked against), phase, queue, jobs (their
--   options), inputs (a line each), check_room (store nothing, and ask whether this many more would fit); tick (of a
--   schedule); for children: the step's fence, field, entry, window (how many run at once), window_id.
-- Replies: 'stopped'; {refused, index, job_id}; or {now, queue, version, found, held}. `found` has [index, record] for
--   each job that is not new, and `held` has [index, why] for each that admission holds back.
--@include admit new_job
--@defer children aliases journal limits admission overflow schedules budgets
local OPEN = {'queued', 'running', 'waiting_lock', 'waiting_confirm', 'waiting_input', 'waiting', 'compensating'}
local wanted, rules = cjson.decode(A.jobs), kind_rules(A.kind)

local parent
if A.token then
  parent = fenced_job()
  if not parent or parent.cancel then return 'stopped' end
  if repeated and load_job(wanted[1].id) then return {now = now} end
end
if rules.revision and rules.revision ~= A.revision then return {refused = 'revision'} end

local tick = A.tick and cjson.decode(A.tick)
local schedule = tick and schedules().load_schedule(tick.name)
if tick and not schedules().is_current(schedule, tick) then return {refused = 'tick'} end
if tick and schedules().overlaps(tick) and not (wanted[1].idempotency and aliases().existing(wanted[1])) then
  schedules().advance(schedule, tick)
  return {refused = 'overlap'}
end

-- The counter only rises, so it is a bound. The jobs are counted when it reaches the limit.
local function has_room(size)
  local bound = count('unfinished', size)
  if bound > size and bound <= settings.max_unfinished_jobs then return true end
  local unfinished = 0
  for _, status in ipairs(OPEN) do unfinished = unfinished + call('ZCARD', key('index', status, 'all')) end
  call('HSET', key('counters'), 'unfinished', unfinished + size)
  return unfinished + size <= settings.max_unfinished_jobs
end

-- `ahead` is how many of the key's jobs earlier parts of a batch will add, when nothing is stored yet.
local joining = {}
local function is_rejected(options)
  local its = limits().limits_of(A.kind, options.key)
  if its.overflow ~= 'reject' or not its.concurrency then return false end
  if string.sub(limits().share_of({kind = A.kind, key = options.key, parent_id = parent and parent.id}), 1, 2) ~= '0:' then return false end
  local name = options.key or ''
  joining[name] = (joining[name] or admission().unfinished(A.kind, options.key) + (A.check_room and options.ahead or 0)) + 1
  return joining[name] > its.concurrency
end

local found, held, new = {}, {}, 0
for i, options in ipairs(wanted) do
  if options.idempotency or options.reuse or options.debounce then
    local conflict
    options.existing, conflict, options.stands_in = aliases().existing(options)
    if conflict then return {refused = 'conflict', index = i, job_id = options.existing.id} end
  end
  if options.existing then
    found[#found + 1] = {i, options.existing}
  else
    new = new + 1
    if rules.limits and is_rejected(options) then return {refused = 'concurrency', index = i} end
  end
end
if parent and (parent.child_count or 0) + new > settings.max_children then return {refused = 'children'} end
if parent and (parent.depth or 0) >= settings.max_child_depth then return {refused = 'depth'} end
-- A parent with no child under way may always start more, or parents that fill the namespace would wait for ever.
local exempt = parent and (parent.open_children or 0) == 0
if new > 0 and not has_room(new + (A.check_room or 0)) and not exempt then return {refused = 'full', now = now} end
if A.check_room then return {now = now, found = found[1] and found} end

if parent and A.window then
  parent.windows = parent.windows or {}
  parent.windows[A.window_id] = parent.windows[A.window_id] or tonumber(A.window)
end
local queue = route_of(A.kind, A.phase) or A.queue

local function store(options, input, order)
  local job = new_job({
    id = options.id, kind = A.kind, phase = A.phase, queue = queue, priority = options.priority, key = options.key,
    label = options.label, label_keys = options.label_keys, headers = options.headers, title = options.title,
    thread = options.thread, parent_id = parent and parent.id, of_hook = parent and parent.of_hook or options.of_hook,
    scope = options.scope, callback_url = options.callback_url, on_parent_end = options.on_parent_end,
    window = A.window and A.window_id,
  }, input, order)
  if parent then
    job.parent_step = parent.journal_id or parent.step
    job.depth, job.budgets = (parent.depth or 0) + 1, parent.budgets and {unpack(parent.budgets)}
    parent.child_count, parent.child_kinds = call('RPUSH', own_key(parent, 'children'), job.id), parent.child_kinds or {}
    parent.child_kinds[A.kind] = true
    add(parent, 'open_children')
  end
  if options.max_cost then budgets().set_budget(job, options.max_cost) end
  if options.idempotency or options.reuse or options.debounce then aliases().add_aliases(job, options) end
  if options.delay then
    sleep(job, 'delay', now + options.delay)
  elseif tick then
    schedules().start_tick(schedule, tick, job)
  elseif job.window then
    children().admit_child(job, parent)
  else
    admit(job)
  end
  if job.share and rules.limits and string.find(rules.limits, 'cancel_oldest', 1, true) then overflow().cancel_displaced(job) end
  return job
end

local from, stored = 1, {}
for i, options in ipairs(wanted) do
  local to = string.find(A.inputs, '\n', from, true) or #A.inputs + 1
  if not options.existing then
    stored[i] = store(options, string.sub(A.inputs, from, to - 1), now_us + i - 1)
  elseif options.stands_in then
    aliases().stand_in(options.existing, options, string.sub(A.inputs, from, to - 1))
    if options.max_cost and options.debounce then budgets().set_budget(options.existing, options.max_cost) end
  end
  from = to + 1
end
for i, job in pairs(stored) do
  if job.parked == 'admission' then held[#held + 1] = {i, limits().why_held(job)} end
  if job.parked == 'overlap' or job.parked == 'thread' then held[#held + 1] = {i, job.parked} end
end
if parent then journal().write_journal(parent, A.field, A.entry) end
return {now = now, queue = queue, version = rules.version, found = found[1] and found, held = held[1] and held}
