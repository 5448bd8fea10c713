"""Opens Redis, and turns its failures into errors that say what to do."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from workyard.schemas.errors import ConfigurationError, RedisUnavailable
from workyard.schemas.redis_url import is_sentinel, read_sentinel_url
from workyard.schemas.settings import Settings
from workyard.store.keys import Keys
from workyard.store.rights import missing_rights

if TYPE_CHECKING:
    import redis  # at run time only on first use, as it is half of a producer's import

CONNECT_TIMEOUT = 2
REPLY_TIMEOUT = 5
_REPLICA = re.compile(r"\b(READONLY|MASTERDOWN)\b|read only replica|with replica instances")
_PASSING = re.compile(rf"\b(OOM|MISCONF|BUSY|NOREPLICAS|UNBLOCKED)\b|maxmemory|{_REPLICA.pattern}")
_CLUSTER = (
    "Redis Cluster is not supported, because Celery's transport lacks it. "
    "Use one server, or shard by giving each WORKYARD_NAMESPACE a server of its own."
)
_UNDECLARED = re.compile(r"undeclared key|without any input keys|non local key", re.I)
_KEYS = (
    "This server refuses scripts that do not declare their keys, as ElastiCache Serverless does, and Dragonfly "
    "unless it has --default_lua_flags=allow-undeclared-keys. Use Redis or Valkey, with cluster mode off."
)
_NO_RIGHT = re.compile(r"NOPERM|no permissions|ACL failure|user executing the script can't", re.I)


def connect(settings: Settings, reply_timeout: float = REPLY_TIMEOUT) -> "redis.Redis":
    """No connection is made yet. The client never repeats a command: callers know which are safe to repeat."""
    import redis
    from redis.backoff import NoBackoff
    from redis.retry import Retry

    if not settings.redis_url:
        check_socket_folder(settings)
    try:
        client = redis.Redis.from_url(
            plain_url(settings),
            protocol=2,
            socket_timeout=reply_timeout,
            socket_connect_timeout=min(CONNECT_TIMEOUT, reply_timeout),
            retry=Retry(NoBackoff(), 0),
            max_connections=10_000,
        )
    except ValueError as error:
        raise ConfigurationError(f"WORKYARD_REDIS_URL cannot be read: {error}") from None
    if is_sentinel(settings.url):
        from workyard.store.sentinel import connection_class

        client.connection_pool.connection_class = connection_class(settings.url)
    return client


def plain_url(settings: Settings) -> str:
    return read_sentinel_url(settings.url).of_primary if is_sentinel(settings.url) else settings.url


def is_full(error: BaseException | None) -> bool:
    return bool(re.search(r"\bOOM\b|used memory > 'maxmemory'", str(error)))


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
        if _UNDECLARED.search(str(error)):
            raise ConfigurationError(_KEYS) from error
        if _NO_RIGHT.search(str(error)):
            raise _lacking([str(error)]) from error
        if (
            isinstance(error, redis.exceptions.ClusterError | redis.exceptions.AskError)
            or "cluster" in str(error).lower()
        ):
            raise ConfigurationError(_CLUSTER) from error
        if _PASSING.search(str(error)):
            raise RedisUnavailable(f"Redis at {address(settings)} takes no writes now: {error}") from error
        raise


def _lacking(refusals: list[str]) -> ConfigurationError:
    message = f"The Redis user lacks a right: {'; '.join(refusals[:5])}. deploy/redis.acl has the rules that it needs."
    return ConfigurationError(message, code="MISSING_RIGHT")


def server_info(client: "redis.Redis", *sections: str) -> dict[str, Any]:
    """Empty where INFO is refused, as it is to a user without @dangerous."""
    import redis

    try:
        return dict(client.info(*sections))
    except redis.ResponseError:
        return {}


def check_supported(info: dict[str, Any]) -> None:
    if info.get("cluster_enabled"):
        raise ConfigurationError(_CLUSTER)
    version = str(info.get("redis_version", "6.2"))
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < (6, 2):
        raise ConfigurationError(f"Redis {version} is too old. Workyard needs Redis 6.2 or later, or Valkey.")


def check_server(client: "redis.Redis", settings: Settings) -> list[str]:
    """Refuse a server that cannot work, and return warnings about one that could lose jobs."""
    with translating_errors(settings):
        check_supported(info := server_info(client))
        if refusals := missing_rights(client, Keys(settings.namespace)):
            raise _lacking(refusals)
    warnings = []
    if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
        warnings.append(f"Redis may evict jobs: its maxmemory-policy is {policy}. Set it to noeviction.")
    if not info.get("aof_enabled", True):
        warnings.append("Redis will lose jobs if it restarts. Set appendonly to yes.")
    return warnings
