-- The latest version of an artifact.
-- Inputs: job, name.
-- Replies: null, or {step, media_type, size, object}, with raw: its bytes, unless they are in that object.
local stored = call('HGET', key('artifacts', A.job), A.name)
if not stored then return nil end
local version = table.remove(cjson.decode(stored))
return version, not version.object and {call('HGET', key('blobs', A.job), digits(version.step) .. ':' .. A.name)}
