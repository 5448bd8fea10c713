"""The process's limit on open files."""

import resource
from contextlib import suppress


def allow_many_connections() -> None:
    """Each connection is an open file, and a shell allows only 256 or 1,024 unless asked for more."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 10_240 if hard == resource.RLIM_INFINITY else hard  # macOS reports no hard limit, but has one
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
