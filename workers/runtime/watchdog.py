"""A process that outlives a killed worker just long enough to end what its steps and calls had started.

It has a session of its own, so a signal to the worker's process group misses it. It waits on a pipe that only the
worker's parent holds open, and then reads the process table. The worker's slots stay taken until their leases run out.
"""

import logging
import os
import signal
import subprocess
import sys

from workyard.toolbox import process_tags
from workyard.workers.runtime.process_table import ProcessTable


def start_watchdog(processes: ProcessTable) -> None:
    reader, writer = os.pipe()
    lifeline = [writer]
    os.register_at_fork(after_in_child=lambda: os.close(lifeline.pop()) if lifeline else None)
    files = processes.share()
    started = subprocess.run(
        [sys.executable, "-P", "-m", __name__, *map(str, files)],
        stdin=reader,
        stdout=subprocess.DEVNULL,
        pass_fds=files,
        start_new_session=True,
        check=False,
    )
    os.close(reader)
    if started.returncode:
        logging.getLogger("workyard").warning("The watchdog did not start, so subprocesses may outlive a killed worker")


def _watch(files: list[int]) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a service manager may send it to every process
    if os.fork():  # so that the worker's children are its pool and nothing else
        os._exit(0)
    sys.stdin.buffer.read()
    processes = ProcessTable(files)
    everyone = processes.look()
    for work in everyone:
        processes.kill(work)  # only Linux kills a child with its parent
    everyone += [*processes.look(), *processes.last_work_of_parent()]
    process_tags.Ending(process_tags.any_of(name for work in everyone for name in work.owners)).wait()


if __name__ == "__main__":
    _watch([int(file) for file in sys.argv[1:]])
