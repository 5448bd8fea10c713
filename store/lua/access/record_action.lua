-- Add to the audit log.
-- Inputs: action, kept (how many the log holds).
-- Replies: null.
call('LPUSH', key('audit'), A.action)
call('LTRIM', key('audit'), 0, A.kept - 1)
