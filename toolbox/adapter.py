"""The runtime adapter, the only way to run a tool: it lends single calls, and holds that span several."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from workyard.schemas.errors import ToolError
from workyard.schemas.steps import Asking, ClaimedStep, Wait
from workyard.toolbox.box import ToolBox
from workyard.toolbox.call import Call, Remote
from workyard.toolbox.event_loop import caller
from workyard.toolbox.locks.client import Locks, Refusal
from workyard.toolbox.locks.hold import Hold


class Adapter:
    def __init__(self, step: ClaimedStep, toolbox: ToolBox, remote: Remote | None = None) -> None:
        self._remote = remote
        self._step = step
        self._toolbox = toolbox
        self._hold: Hold | None = None
        self._left: Hold | None = None
        self._latest: dict[Hashable, Call] = {}

    @property
    def latest(self) -> Call | None:
        """Of this thread or task, if it has made a call."""
        return self._latest.get(caller()) or self._latest.get(None)

    def call(self, name: str, args: Mapping[str, Any], *, key: str | None = None, typed: bool = False) -> Any:
        return self.prepare(name, args, key=key).make(typed=typed)

    def prepare(self, name: str, args: Mapping[str, Any], *, key: str | None = None) -> Call:
        """Give a call its place in the journal, without making it yet."""
        self.settle_hold()
        call = Call(self._step, self._toolbox, name, args, self._hold, key=key, remote=self._remote)
        self._latest[caller()] = self._latest[None] = call
        return call

    @contextmanager
    def hold(self, group: str, timeout: float | None) -> Iterator[None]:
        if held := self.settle_hold():
            message = f'"{group}" cannot be held inside a hold of "{held}": two jobs doing so could deadlock.'
            raise ToolError(message, code="LOCK_INSIDE_HOLD")
        lane = self._toolbox.lane_for_hold(group)
        field, entry = self._step.journal.next(f"hold {group}")
        seconds = timeout or self._step.settings.hold_timeout
        granted = entry.get("hold") or Locks(self._step, field).acquire_hold(lane, group, seconds, entry)
        if isinstance(granted, Refusal):
            self._step.journal.write(field, entry)
            self._step.park(Wait("lock", Asking("lock", granted.detail or f"{group} is in use.", field, tool=group)))
        hold = self._hold = Hold(group, field, entry | {"hold": granted})
        try:
            yield
        except Exception:
            # Kept for now: if this error fails the step, its next attempt goes on inside the same hold.
            self._left = hold
            raise
        finally:
            self._hold = None
        self._left = hold
        self.settle_hold()

    def settle_hold(self) -> str | None:
        """Give back a hold whose block has been left, and return the group that is still held."""
        left, self._left = self._left, None
        if left and not left.entry.get("ended"):
            self._step.check_not_interrupted()
            Locks(self._step, left.field).end_hold(left.entry | {"ended": True})
        return self._hold.group if self._hold else None
