"""All that is in Redis: key names, connections, the script loader and the job state machine in Lua."""
