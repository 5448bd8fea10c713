-- Store a login to the dashboard.
-- Inputs: digest (of its cookie), login, seconds.
-- Replies: null.
call('SET', key('login', A.digest), A.login, 'EX', A.seconds)
