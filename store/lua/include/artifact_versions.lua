-- An artifact's bytes are in the job's `blobs`, or in the `object` that its version names.

-- The sweep then finds out whether anything still needs it.
local function doubt_object(object) call('ZADD', key('objects'), now, object) end

local function drop_version(job, name, version)
  if version.object then return doubt_object(version.object) end
  call('HDEL', key('blobs', job.id), digits(version.step) .. ':' .. name)
end

local function each_object(job_id, visit)
  for _, stored in ipairs(call('HVALS', key('artifacts', job_id))) do
    for _, version in ipairs(cjson.decode(stored)) do
      if version.object then visit(version.object) end
    end
  end
end
