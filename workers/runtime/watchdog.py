"""A process that outlives a killed worker just long enough to end what its steps and calls had started.

It has a session of its own, so a signal to the worker's process group misses it. It waits on a pipe that only the
worker's parent holds open, and then reads the process table. The worker's slots stay taken until their leases run out.

It also stops the calls of `exclusive` groups whose leases are not being renewed, which the parent could not do while
it is frozen or waits for Redis. The parent tells it of each renewal through the pipe.
"""

import json
import logging
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Collection
from contextlib import suppress

from workyard.toolbox import exclusive, process_tags
from workyard.workers.runtime.process_table import ProcessTable, Work


class Watchdog:
    def __init__(self, processes: ProcessTable, lease: float | None) -> None:
        """`lease` is given if the app has an exclusive group."""
        reader, self._pipe = os.pipe()
        os.set_blocking(self._pipe, False)
        lifeline = [self._pipe]
        os.register_at_fork(after_in_child=lambda: os.close(lifeline.pop()) if lifeline else None)
        files = processes.share()
        started = subprocess.run(
            [sys.executable, "-P", "-m", __name__, str(lease or 0), *map(str, files)],
            stdin=reader,
            stdout=subprocess.DEVNULL,
            pass_fds=files,
            start_new_session=True,
            check=False,
        )
        os.close(reader)
        if started.returncode and lease:
            raise RuntimeError("The watchdog did not start, and an exclusive group is not safe without it.")
        if started.returncode:
            logging.getLogger("workyard").warning("The watchdog did not start, so subprocesses may outlive this worker")

    def renewed(self, leases: Collection[str], at: float) -> None:
        for lease in leases:
            with suppress(BlockingIOError, BrokenPipeError):  # a short write to a pipe is whole or not at all
                os.write(self._pipe, json.dumps([lease, at]).encode() + b"\n")


def _guard(processes: ProcessTable, lease: float) -> None:
    """Until the parent has gone."""
    renewed: dict[str, float] = {}
    unread = b""
    while True:
        if select.select([0], [], [], lease / 25)[0]:
            if not (news := os.read(0, 65536)):
                return
            *lines, unread = (unread + news).split(b"\n")
            renewed |= dict(map(json.loads, lines))
        oldest = time.monotonic() - exclusive.SHARE_OF_LEASE * lease
        renewed = {name: at for name, at in renewed.items() if at > oldest}
        for work in (*processes.look(), *processes.last_work_of_parent()):
            guards = map(exclusive.read_guard, filter(exclusive.is_guard, work.leases))
            if work.state != "dead" and any(at <= oldest and name not in renewed for name, at in guards):
                _stop(work)


def _stop(work: Work) -> None:
    """Without the table's lock, which a frozen process may hold. In the threads pool, the process is the worker."""
    logging.getLogger("workyard").warning("Stopped process %d: it could not renew an exclusive slot", work.pid)
    mine = process_tags.any_of(work.owners)
    for pid in (work.pid, *process_tags.find(mine)):
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, signal.SIGKILL)
    process_tags.Ending(mine).wait()


def _watch(lease: float, files: list[int]) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a service manager may send it to every process
    if os.fork():  # so that the worker's children are its pool and nothing else
        os._exit(0)
    processes = ProcessTable(files)
    if lease:
        _guard(processes, lease)
    sys.stdin.buffer.read()
    everyone = processes.look()
    for work in everyone:
        processes.kill(work)  # only Linux kills a child with its parent
    everyone += [*processes.look(), *processes.last_work_of_parent()]
    process_tags.Ending(process_tags.any_of(name for work in everyone for name in work.owners)).wait()


if __name__ == "__main__":
    _watch(float(sys.argv[1]), [int(file) for file in sys.argv[2:]])
