--@include job
-- What a parked job asks a person.

local function close_question(job, outcome)
  local asking = job.asking
  if not asking then return end
  unset(job, 'asking', 'question', 'question_text')
  emit(job, 'question.closed', merge(cjson.encode({question_id = asking.id, type = asking.type}), outcome),
    asking.type ~= 'lock')
end

-- `asking` is what scripts need to know, and `text` is the prompt, tool and arguments as JSON. Long arguments are
-- stored once, in the field of the job's hash that `asking.args_at` names, and readers fetch them from there.
local function open_question(job, asking, text, holders)
  local facts = cjson.encode({
    id = asking.id, type = asking.type, choices = asking.choices, expires_at = asking.expires_at,
    holders = holders and holders[1] and holders or nil,
  })
  local question, notable = merge(text, facts), asking.type ~= 'lock'
  if asking.args_at then
    notable = notable and job.callback_url
      and merge(question, '{"args":' .. call('HGET', key('job', job.id), asking.args_at) .. '}')
    question = merge(question, cjson.encode({args_at = asking.args_at}))
  end
  set(job, {asking = asking, question = question, question_text = asking.type == 'lock' and text or nil})
  emit(job, 'question.opened', question, notable)
end
