"""The Celery messages on Redis's lists. The script that makes a step ready pushes its message."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from workyard.schemas.errors import RedisUnavailable
from workyard.store.keys import PRIORITY_LEVELS, Keys
from workyard.store.store import Store

READY_AT = "workyard_ready_at"
"""A header, by which the reconciler tells a lost message from one deep in a backlog."""


class BrokerMessage(NamedTuple):
    """A Celery message, and the list that it came from."""

    queue: str
    level: int
    message: bytes


def task_name(kind: str, phase: str) -> str:
    return f"workyard.{kind}.{phase}"


# A step stays ready until it is claimed, so the reconciler makes up for a message that these two lose.


def take(store: Store, queues: Sequence[str]) -> BrokerMessage | None:
    """The message that a worker of these queues would get next."""
    lists = _lists(store.key, tuple(queues))
    with suppress(RedisUnavailable):
        # In a transaction BRPOP does not wait, and it is the only pop over many lists that Redis 6.2 has.
        if taken := store.send(("MULTI",), ("BRPOP", *lists, 0.01), ("EXEC",))[-1]:
            return BrokerMessage(*lists[taken[0]], taken[1])
    return None


def put_back(store: Store, taken: BrokerMessage) -> None:
    with suppress(RedisUnavailable):
        store.send(("RPUSH", store.key.message_list(taken.queue, taken.level), taken.message))


@lru_cache(maxsize=256)
def _lists(key: Keys, queues: tuple[str, ...]) -> dict[bytes, tuple[str, int]]:
    return {key.message_list(queue, level).encode(): (queue, level) for level in PRIORITY_LEVELS for queue in queues}
