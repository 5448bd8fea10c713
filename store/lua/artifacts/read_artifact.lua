-- The latest version of an artifact.
-- Inputs: job, name.
-- Replies: null, or {step, media_type, size}, with raw: its bytes.
local stored = call('HGET', key('artifacts', A.job), A.name)
if not stored then return nil end
local version = table.remove(cjson.decode(stored))
return version, {call('HGET', key('blobs', A.job), digits(version.step) .. ':' .. A.name)}
