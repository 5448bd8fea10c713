"""structlog for a process of ours: readable at a terminal, JSON elsewhere, with Celery's own lines in the same form."""

import logging
import os
from contextlib import suppress

import structlog


class _Stderr(logging.Handler):
    """One unbuffered write per line, so that processes never interleave and a fork inherits no held lock."""

    def handle(self, record: logging.LogRecord) -> bool:
        self.emit(record)  # with no lock, so that a signal handler may log
        return True

    def emit(self, record: logging.LogRecord) -> None:
        try:
            line = self.format(record)
        except Exception:
            self.handleError(record)
            return
        with suppress(OSError):
            os.write(2, f"{line}\n".encode(errors="backslashreplace"))


def configure_logs(level: str) -> None:
    shared: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
    ]
    render: list[structlog.typing.Processor] = (
        # Plain tracebacks, since rich ones print local variables, which may hold keys.
        [structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)]
        if os.isatty(2)
        else [structlog.processors.format_exc_info, structlog.processors.JSONRenderer(ensure_ascii=False)]
    )
    structlog.configure(
        processors=[*shared, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.make_filtering_bound_logger(level),
        cache_logger_on_first_use=True,
    )
    handler = _Stderr()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=shared, processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *render]
        )
    )
    root = logging.getLogger()
    root.handlers[:] = [handler]
    root.setLevel(level.upper())
    if level != "debug":
        for chatty in ("celery", "kombu", "multiprocessing", "httpx", "httpx2", "mcp"):
            logging.getLogger(chatty).setLevel(max(root.level, logging.WARNING))
    logging.captureWarnings(True)
    logging.getLogger("multiprocessing").handlers[:] = [handler]  # billiard's, which does not propagate
