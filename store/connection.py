"""Opens Redis, and turns its failures into errors that say what to do."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from workyard.schemas.errors import ConfigurationError, RedisUnavailable
from workyard.schemas.settings import Settings

if TYPE_CHECKING:
    import redis  # at run time only on first use, as it is half of a producer's import

CONNECT_TIMEOUT = 2
REPLY_TIMEOUT = 5
_PASSING = re.compile(r"\b(OOM|MISCONF|READONLY|BUSY|MASTERDOWN|NOREPLICAS)\b|maxmemory|read only replica")
_REPLICA = re.compile(r"\b(READONLY|MASTERDOWN)\b|read only replica")
_CLUSTER = (
    "Redis Cluster is not supported, because Celery's transport lacks it. "
    "Use one server, or shard by giving each WORKYARD_NAMESPACE a server of its own."
)


def connect(settings: Settings) -> "redis.Redis":
    """No connection is made yet. The client never repeats a command: callers know which are safe to repeat."""
    import redis
    from redis.backoff import NoBackoff
    from redis.retry import Retry

    if not settings.redis_url:
        check_socket_folder(settings)
    try:
        return redis.Redis.from_url(
            settings.url,
            protocol=2,
            socket_timeout=REPLY_TIMEOUT,
            socket_connect_timeout=CONNECT_TIMEOUT,
            retry=Retry(NoBackoff(), 0),
            max_connections=10_000,
        )
    except ValueError as error:
        raise ConfigurationError(f"WORKYARD_REDIS_URL cannot be read: {error}") from None


def is_from_a_replica(error: Exception) -> bool:
    return bool(_REPLICA.search(str(error)))


def check_socket_folder(settings: Settings) -> None:
    """The folder is in /tmp, where another user could have made it first to listen in."""
    folder = settings.embedded_socket.parent
    with suppress(FileNotFoundError):
        status = folder.lstat()
        if status.st_uid != os.getuid() or status.st_mode & 0o077:
            raise ConfigurationError(f"{folder} must belong to you and be closed to others. Remove it and try again.")


def address(settings: Settings) -> str:
    """The server's URL without credentials, which may also be in its query."""
    return re.sub(r"//.*@", "//", settings.url).partition("?")[0]


@contextmanager
def translating_errors(settings: Settings) -> Iterator[None]:
    import redis

    try:
        yield
    except redis.AuthenticationError as error:
        message = f"Redis at {address(settings)} refused the credentials in WORKYARD_REDIS_URL."
        raise RedisUnavailable(message) from error
    except (redis.ConnectionError, redis.TimeoutError, redis.InvalidResponse) as error:
        if settings.redis_url:
            message = f"Cannot reach Redis at {address(settings)}: {str(error).rstrip('.')}. Check WORKYARD_REDIS_URL."
        else:
            message = (
                "No Redis answers for this folder. Start `workyard up` if it is not running, or set WORKYARD_REDIS_URL."
            )
        raise RedisUnavailable(message) from error
    except redis.RedisError as error:
        if (
            isinstance(error, redis.exceptions.ClusterError | redis.exceptions.AskError)
            or "cluster" in str(error).lower()
        ):
            raise ConfigurationError(_CLUSTER) from error
        if _PASSING.search(str(error)):
            raise RedisUnavailable(f"Redis at {address(settings)} takes no writes now: {error}") from error
        raise


def check_server(client: "redis.Redis", settings: Settings) -> list[str]:
    """Refuse a server that cannot work, and return warnings about one that could lose jobs."""
    with translating_errors(settings):
        info = client.info()
    if info.get("cluster_enabled"):
        raise ConfigurationError(_CLUSTER)
    version = str(info.get("redis_version", "6.2"))
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < (6, 2):
        raise ConfigurationError(f"Redis {version} is too old. Workyard needs Redis 6.2 or later, or Valkey.")
    warnings = []
    if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
        warnings.append(f"Redis may evict jobs: its maxmemory-policy is {policy}. Set it to noeviction.")
    if not info.get("aof_enabled", True):
        warnings.append("Redis will lose jobs if it restarts. Set appendonly to yes.")
    return warnings
