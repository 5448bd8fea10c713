"""A scripted model on one event loop, so that a thousand open requests cost it little. Run it as a module.

"Crowd of N" calls a tool twice and then answers. Each reply takes 1 s, and the first ones wait until N are open.
"Clock" streams the time. Anything else is answered at once. The ledger has its port, and each request's tokens.
"""

import asyncio
import json
import re
import time

from tests.harness.ledger import Ledger
from tests.harness.model_server import Request, call, calls, chunks_of

ledger, crowd = Ledger(), []


async def reply_to(request):
    if size := re.search(r"Crowd of (\d+)", request.text):
        if not request.tool_results:
            crowd.append(1)
            if len(crowd) == int(size[1]):
                ledger.write("all open")
            while len(crowd) < int(size[1]):
                await asyncio.sleep(0.5)
        await asyncio.sleep(1)
        return calls(call("look_up", n=len(request.tool_results))) if len(request.tool_results) < 2 else "It is found."
    return str(time.time()) if "Clock" in request.text else "word " * (len(request.text) % 200 + 1)


async def serve(reader, writer):
    try:
        head, began = await reader.readuntil(b"\r\n\r\n"), time.time()
        request = Request(
            json.loads(await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))), {}
        )
        chunks = list(chunks_of(request, await reply_to(request)))
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n")
        writer.write("".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks).encode())
        await writer.drain()
        ledger.write("request", began=began, tokens=chunks[-1]["usage"]["total_tokens"])
    finally:
        writer.close()


async def main():
    server = await asyncio.start_server(serve, "127.0.0.1", 0, backlog=4096)
    ledger.write("port", port=server.sockets[0].getsockname()[1])
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
