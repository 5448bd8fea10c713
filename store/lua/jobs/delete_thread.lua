-- Remove a thread's messages, unless a turn is unfinished. Its jobs stay.
-- Inputs: thread.
-- Replies: 'busy', 'missing' or 'deleted'.
if call('EXISTS', key('thread_line', A.thread)) == 1 then return 'busy' end
return call('UNLINK', key('thread', A.thread)) == 1 and 'deleted' or 'missing'
