"""Two real MCP servers, as a user would add them."""

import sys

from workyard import App

app = App(builtins=["tool"])
app.mcp("time", command=[sys.executable, "-m", "mcp_server_time", "--local-timezone", "UTC"])
app.mcp("git", command=[sys.executable, "-m", "mcp_server_git"], capacity=1, cache=True)
