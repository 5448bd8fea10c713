"""An MCP server on stdio that misbehaves on request. Written without the SDK, so that it starts at once."""

import json
import os
import sys
import time

from tests.harness.ledger import Ledger

SCHEMA = {"type": "object", "properties": {"do": {"type": "string", "default": "echo"}}}
TOOLS = [
    {"name": "look", "inputSchema": SCHEMA, "annotations": {"readOnlyHint": True}},
    {"name": "files.write", "inputSchema": SCHEMA},
]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(params):
    do = params["arguments"].get("do", "echo")
    Ledger().write("served", do=do)
    if do == "die":
        os._exit(1)
    if do == "hang":
        time.sleep(120)
    picture = [{"type": "image", "data": "AA==", "mimeType": "image/png"}] * (do == "draw")
    return {"content": [{"type": "text", "text": do}, *picture], "isError": do == "fail"}


def list_tools(params):
    return {"tools": TOOLS[1:]} if params.get("cursor") else {"tools": TOOLS[:1], "nextCursor": "more"}


def initialize(params):
    return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}


if __name__ == "__main__":
    if (Ledger().folder / "gate-broken").exists():
        sys.exit("The database is missing.")
    Ledger().write("server up")
    methods = {"initialize": initialize, "tools/list": list_tools, "tools/call": call}
    for request in map(json.loads, sys.stdin):
        if request["method"] in methods:
            send(id=request["id"], result=methods[request["method"]](request.get("params", {})))
        elif "id" in request:
            send(id=request["id"], error={"code": -32601, "message": "No such method"})
