"""A fork inherits the worker's signal handlers, which would have it drain the worker when it is told to end."""

import os
import signal
import threading
from functools import cache

ENDING = {signal.SIGTERM, signal.SIGQUIT}
_WORKERS_OWN = ("celery.", "billiard.", "workyard.")


@cache
def let_forks_be_terminated() -> None:
    """`multiprocessing.Pool` relies on it. The signals are held back over the fork, or an early one would be lost."""
    forking = threading.local()

    def hold_back() -> None:
        forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, ENDING)

    def let_through() -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, forking.mask)

    def drop_handlers() -> None:
        for number in ENDING:
            if getattr(signal.getsignal(number), "__module__", "").startswith(_WORKERS_OWN):
                signal.signal(number, signal.SIG_DFL)
        let_through()

    os.register_at_fork(before=hold_back, after_in_parent=let_through, after_in_child=drop_handlers)
