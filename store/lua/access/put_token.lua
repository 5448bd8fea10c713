-- Store a token. A script, unlike a plain command, also runs while Redis is over its `maxmemory`.
-- Inputs: name, token, new (refuse if one of this name is in force).
-- Replies: whether it was stored.
if A.new and cjson.decode(call('HGET', key('tokens'), A.name) or '{}').digest then return false end
call('HSET', key('tokens'), A.name, A.token)
return true
