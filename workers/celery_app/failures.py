"""A failed step is a failed Celery task, so that `task_failure`, Flower and error trackers see its exception."""

import logging
from typing import NoReturn

from celery.exceptions import Retry, TaskPredicate

from workyard.orchestrator.execution.task_calls import ReportedError
from workyard.toolbox.exits import Exited, describe

EXPECTED = (ReportedError,)
"""A task's `throws`, which trackers pass over."""


def report(error: BaseException, again: bool) -> NoReturn:
    """The step's failure is stored by now, so what Celery does with this changes nothing."""
    if again:
        raise Retry(describe(error), exc=error if isinstance(error, Exception) else None)
    if not _is_plain(error):
        raise Exited(describe(error)) from error
    raise error


def _is_plain(error: BaseException) -> bool:
    """Whether Celery can print it, and would not take it for an order."""
    try:
        str(error), repr(error)
    except BaseException:
        return False
    return isinstance(error, Exception) and not isinstance(error, TaskPredicate | MemoryError)


def _not_logged_already(record: logging.LogRecord) -> bool:
    trace = record.exc_info[2] if record.exc_info else None
    while trace and trace.tb_frame.f_code.co_filename != __file__:
        trace = trace.tb_next
    return trace is None


logging.getLogger("celery.app.trace").addFilter(_not_logged_already)  # the runner has written "Phase failed"
