"""A script that runs an MCP server, and ends its process group when the server or the worker's process has gone.

A worker can be killed outright, and a server that is busy, or careless, does not exit when its input closes.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress

POLL = 0.05
GRACE = 1


def main(parent: int, command: list[str]) -> None:
    if os.getpgrp() != os.getpid():
        os.setsid()
    try:
        server = subprocess.Popen(command)
    except OSError as error:
        sys.exit(f"{command[0]}: {error.strerror}")
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    while server.poll() is None and os.getppid() == parent:
        with suppress(subprocess.TimeoutExpired):
            server.wait(POLL)
    os.killpg(os.getpid(), signal.SIGTERM)
    with suppress(subprocess.TimeoutExpired):
        server.wait(GRACE)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
