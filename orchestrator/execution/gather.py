"""Several tool calls of one step at once, each in a thread or a fiber.

A call in a thread takes only what is free, and never waits for a lock, a person or a timer. Once none is running, the
first that is left is made in the ordinary way, and may park the job. So a job never waits while it holds a slot, and
has one question at a time.
"""

from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from typing import Any, TypeAlias

from workyard.schemas.errors import InvalidInput
from workyard.schemas.values import shorten
from workyard.toolbox import fibers
from workyard.toolbox.adapter import Adapter
from workyard.toolbox.box import ToolBox
from workyard.toolbox.call import Call

DEFAULT_LIMIT = 32
Wanted: TypeAlias = tuple[str | Callable[..., Any], Mapping[str, Any] | None]


def listed(calls: Iterable[Wanted]) -> list[Wanted]:
    found = list(calls)
    for item in found:
        if not (isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[1], Mapping | None)):
            raise InvalidInput(f"ctx.gather takes pairs of a tool and its arguments, not {shorten(repr(item), 60)}.")
    return found


def gather(
    adapter: Adapter, toolbox: ToolBox, wanted: Sequence[Wanted], limit: int | None, *, return_exceptions: bool
) -> list[Any]:
    calls = [adapter.prepare(toolbox.name_of(tool), args or {}) for tool, args in wanted]
    left = [call for call in calls if not call.settled]
    while left := _run_side_by_side(left, limit or DEFAULT_LIMIT):
        left.pop(0).settle()
    results: list[Any] = []
    for call, (tool, _) in zip(calls, wanted, strict=True):
        try:
            results.append(call.make(typed=toolbox.with_function(tool) is not None))
        except Exception as error:
            if not return_exceptions:
                raise
            results.append(error)
    return results


def _run_side_by_side(calls: list[Call], limit: int) -> list[Call]:
    """Returns those that must wait. It returns or raises only once every thread has ended."""
    ready, running = deque(calls), dict[Future[bool], Call]()
    blocked: list[Call] = []
    try:
        while ready or running:
            while ready and len(running) < limit:
                call = ready.popleft()
                running[fibers.start(call.settle_without_waiting)] = call
            done = {future: running.pop(future) for future in fibers.wait(running)}
            blocked += [call for future, call in done.items() if not future.result()]
            for call in done.values():
                if call.settled and blocked:  # what it has freed is most likely what a call of the same tool needs
                    blocked.remove(woken := next((other for other in blocked if other.name == call.name), blocked[0]))
                    ready.appendleft(woken)
    finally:
        for future in running:
            fibers.wait([future])
    return [call for call in calls if not call.settled]
