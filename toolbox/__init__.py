"""Tools lent across a fleet: specs, semaphores, the runtime adapter, MCP and built-in tools."""
