"""The manager's methods for agents' threads."""

from workyard.orchestrator.client.options import check_text
from workyard.schemas.errors import Conflict, InvalidInput, NotFound
from workyard.schemas.threads import Thread, ThreadTurn
from workyard.schemas.values import shorten
from workyard.store.scripts import jobs
from workyard.store.store import Store

MOST_TURNS = 1000


def read_thread(store: Store, name: str, last: int) -> Thread:
    with store.redis() as client, client.pipeline() as pipe:
        pipe.lrange(store.key("thread", name), -last, -1).lrange(store.key("thread_line", name), 0, MOST_TURNS - 1)
        turns, line = pipe.execute()
    return Thread(name=name, turns=list(map(ThreadTurn.model_validate_json, turns)), unfinished=line)


def _no_such_thread(name: str) -> NotFound:
    return NotFound(f"There is no thread {shorten(repr(name), 80)}. It may have expired.", code="THREAD_NOT_FOUND")


class Threads:
    _store: Store

    def thread(self, name: str, *, last: int = 100) -> Thread:
        """Its `last` completed turns, oldest first, and the jobs of those that are unfinished."""
        check_text(name, "A thread's name")
        if not isinstance(last, int) or not 1 <= last <= MOST_TURNS:
            raise InvalidInput(f"last must be from 1 to {MOST_TURNS:,}, not {last!r}.")
        if not ((found := read_thread(self._store, name, last)).turns or found.unfinished):
            raise _no_such_thread(name)
        return found

    def delete_thread(self, name: str) -> None:
        """Remove its messages. Its jobs have their own retention, and `delete` removes those."""
        check_text(name, "A thread's name")
        outcome = jobs.delete_thread(self._store, thread=name, replicated=True)
        if outcome == "missing":
            raise _no_such_thread(name)
        if outcome == "busy":
            raise Conflict(
                f"The thread {shorten(repr(name), 80)} has an unfinished turn. Cancel it first.", code="NOT_DELETABLE"
            )
