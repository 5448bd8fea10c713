"""The calls of a phase's `ctx` that go through the journal."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from typing import Any, Concatenate, Literal, ParamSpec, TypeAlias, TypeVar, TypeVarTuple, overload

from pydantic import BaseModel

from workyard.orchestrator.client.start_request import StartRequest, kind_name
from workyard.orchestrator.client.starting import Starter
from workyard.orchestrator.execution import children, compensation, gather, once, waits
from workyard.orchestrator.execution.current import check_guards
from workyard.orchestrator.execution.remote_calls import RemoteCalls
from workyard.orchestrator.execution.step import Step
from workyard.schemas.errors import FatalError, InvalidInput, ToolError
from workyard.schemas.jobs import JobResult, Priority
from workyard.schemas.values import check_seconds, shorten
from workyard.toolbox import fibers
from workyard.toolbox.adapter import Adapter
from workyard.toolbox.box import ToolBox
from workyard.toolbox.context import ToolContext
from workyard.toolbox.event_loop import off_loop

P = ParamSpec("P")
R = TypeVar("R")
Ts = TypeVarTuple("Ts")
Kind: TypeAlias = str | Callable[..., Any]
Input: TypeAlias = Mapping[str, Any] | BaseModel | None


class Calls:
    """Any of these may park the job. The phase then runs again from its top, and each returns what it did before."""

    def __init__(self, step: Step, toolbox: ToolBox, starter: Starter) -> None:
        self._step = step
        self._toolbox = toolbox
        self._starter = starter
        self._adapter = Adapter(step, toolbox, RemoteCalls(step, starter))
        self._one_call = fibers.Lock()
        self._parallel: set[Future[None]] = set()

    def call_tool(
        self, name: str, args: Mapping[str, Any] | None = None, *, key: str | None = None, parallel: bool = False
    ) -> Any:
        """Run a tool under the ToolBox's rules, and return its result as JSON values.

        A call with a `key` is found by that on a replay, whatever its arguments and its place. The calls of a
        job's threads or tasks are made one at a time, unless they are `parallel`.
        """
        given = {} if args is None else args
        if parallel:
            return off_loop(partial(self._call_beside_others, name, given, key))
        return self._recorded(partial(self._adapter.call, name, given, key=key))

    @overload
    def call(
        self, tool: Callable[Concatenate[ToolContext, P], Awaitable[R]], /, *args: P.args, **kwargs: P.kwargs
    ) -> R: ...
    @overload
    def call(self, tool: Callable[Concatenate[ToolContext, P], R], /, *args: P.args, **kwargs: P.kwargs) -> R: ...
    @overload
    def call(self, tool: Callable[[*Ts, ToolContext], Awaitable[R]], /, *args: *Ts) -> R: ...
    @overload
    def call(self, tool: Callable[[*Ts, ToolContext], R], /, *args: *Ts) -> R: ...
    @overload
    def call(self, tool: Callable[P, Awaitable[R]], /, *args: P.args, **kwargs: P.kwargs) -> R: ...
    @overload
    def call(self, tool: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R: ...
    def call(self, tool: Any, /, *args: Any, **kwargs: Any) -> Any:  # type: ignore[misc]
        """As `call_tool`, for a tool's function: with its own parameters but `ctx`, and its own type of result."""
        spec = self._toolbox.with_function(tool)
        if not (spec and spec.signature):
            name = getattr(tool, "__name__", shorten(repr(tool), 60))
            message = (
                f"ctx.call takes a function that `@app.tool` registered, and {name} is none. Use ctx.once for others."
            )
            raise ToolError(message, code="UNKNOWN_TOOL")
        names = spec.signature.names
        if len(args) > len(names) or kwargs.keys() & names[: len(args)]:
            raise ToolError(
                f'Tool "{spec.name}" takes ({", ".join(names)}), and was given too many.', code="INVALID_ARGUMENTS"
            )
        return self._recorded(
            partial(self._adapter.call, spec.name, dict(zip(names, args, strict=False)) | kwargs, typed=True)
        )

    def gather(
        self, calls: Iterable[gather.Wanted], limit: int | None = None, *, return_exceptions: bool = False
    ) -> list[Any]:
        """Make `(tool, args)` calls in parallel, at most `limit` at once, and return their results in order.

        Every call is made even if one fails. The first error in the list's order is then raised, or with
        `return_exceptions` each error is returned in its result's place.
        """
        _check_count(limit, "ctx.gather's limit")
        return self._recorded(
            partial(
                gather.gather,
                self._adapter,
                self._toolbox,
                gather.listed(calls),
                limit,
                return_exceptions=return_exceptions,
            )
        )

    @overload
    def once(self, function: Callable[P, Awaitable[R]], /, *args: P.args, **kwargs: P.kwargs) -> R: ...
    @overload
    def once(self, function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R: ...
    def once(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call any function and record its result. Only a crash while it runs makes it run again."""
        return off_loop(partial(once.once, self._step, self._turn, function, args, kwargs))

    def now(self) -> datetime:
        """The time in UTC, which is the same when the phase runs again."""
        return self._recorded(partial(waits.now, self._step))

    def sleep(self, seconds: float | datetime) -> None:
        """Park for so many seconds, or until that moment."""
        self._recorded(partial(waits.sleep, self._step, seconds))

    @overload
    def receive(self, name: str, timeout: float | None = ..., model: None = ...) -> Any: ...
    @overload
    def receive(self, name: str, timeout: float | None = ..., *, model: type[R]) -> R: ...
    def receive(self, name: str, timeout: float | None = None, model: Any = None) -> Any:
        """Park until the job has a signal of this name, and return its data. Raises `WaitTimeout`."""
        return self._recorded(partial(waits.receive, self._step, name, timeout, model))

    def ask(self, prompt: str, *, timeout: float | None = None, key: str | None = None) -> str:
        """Park until a person replies, and return their text."""
        return self._recorded(partial(waits.ask, self._step, prompt, timeout, key))

    def compensate(self, tool: str | Callable[..., Any], args: Mapping[str, Any] | None = None) -> None:
        """Register a call that is made if the job ends failed or canceled. The newest is made first."""
        name = self._toolbox.name_of(tool)
        self._recorded(partial(compensation.register, self._step, self._toolbox, name, {} if args is None else args))

    @contextmanager
    def hold(self, group: str, *, timeout: float | None = None) -> Iterator[None]:
        """Keep one slot of `group` through the calls of a `with` block, for at most `timeout` seconds."""
        check_seconds(timeout, "A hold's timeout")
        once.check_not_inside()
        check_guards()
        with self._adapter.hold(group, timeout):
            yield

    def start(
        self,
        kind: Kind,
        input: Input = None,
        *,
        priority: Priority | None = None,
        labels: Mapping[str, str] | None = None,
        delay: float | None = None,
        key: str | None = None,
        on_parent_end: Literal["abandon", "cancel"] = "abandon",
    ) -> str:
        """Start a child job, and return its id. It has this job's priority and labels unless others are given."""
        if on_parent_end not in ("abandon", "cancel"):
            raise InvalidInput(f'on_parent_end must be "abandon" or "cancel", not {on_parent_end!r}.')
        request = StartRequest(
            kind_name(kind), input, priority=priority or self._step.record["priority"], labels=labels or {}, delay=delay
        )
        return self._recorded(
            partial(children.start_child, self._step, self._starter, request, key=key, on_parent_end=on_parent_end)
        )

    def map(self, kind: Kind, inputs: Iterable[Input], concurrency: int | None = None) -> list[JobResult]:
        """Start a child for each input, at most `concurrency` at a time, and return their results in order."""
        _check_count(concurrency, "ctx.map's concurrency")
        if isinstance(inputs, Mapping | BaseModel | str):
            raise InvalidInput(f"ctx.map takes a list of inputs, not {type(inputs).__name__}.")
        requests = [StartRequest(kind_name(kind), item, priority=self._step.record["priority"]) for item in inputs]
        self._recorded(partial(self._refuse_inside_hold, "ctx.map"))
        return self.wait(
            self._recorded(partial(children.start_children, self._step, self._starter, requests, concurrency))
        )

    def wait(self, job_ids: Iterable[str], count: int | None = None, timeout: float | None = None) -> list[JobResult]:
        """Park until these children are final, and return their results in order, failed ones among them.

        With `count`, only those of the first so many to end. After `timeout` seconds it raises `WaitTimeout`.
        """
        if isinstance(job_ids, str):
            raise FatalError("ctx.wait takes a list of ids, so write ctx.wait([job_id]).", code="NOT_A_CHILD")
        _check_count(count, "ctx.wait's count")
        check_seconds(timeout, "ctx.wait's timeout")
        ids = list(job_ids)  # a generator may itself call `start`

        def wait() -> list[JobResult]:
            self._refuse_inside_hold("ctx.wait")
            if count is None and timeout is None:
                return children.wait_for_all(self._step, ids)
            return children.wait_for_some(self._step, ids, count, timeout)

        return self._recorded(wait)

    def _refuse_inside_hold(self, what: str) -> None:
        if group := self._adapter.settle_hold():
            message = f'{what} cannot be used while holding "{group}": a child might need that slot.'
            raise FatalError(message, code="LOCK_INSIDE_HOLD")

    def _call_beside_others(self, name: str, args: Mapping[str, Any], key: str | None) -> Any:
        """As in `gather`, it takes only what is free. To wait for anything, it needs a turn alone."""
        with self._turn(alone=False):
            call = self._adapter.prepare(name, args, key=key)
            self._parallel.add(ended := Future[None]())
        try:
            settled = call.settled or call.settle_without_waiting()
        finally:
            self._parallel.discard(ended)
            ended.set_result(None)
        while not settled and (others := self._parallel.copy()):  # which keeps none from beginning meanwhile
            fibers.wait(others)
        with self._turn(alone=not settled):
            if not settled:
                self._step.check_not_interrupted()
            return call.make()

    def _recorded(self, call: Callable[[], R]) -> R:
        def in_turn() -> R:
            with self._turn():
                return call()

        return off_loop(in_turn)

    @contextmanager
    def _turn(self, *, alone: bool = True) -> Iterator[None]:
        """A job has one call and one question at a time, which is why jobs cannot deadlock."""
        once.check_not_inside()
        check_guards()
        with self._one_call:
            for ended in self._parallel.copy() if alone else ():
                fibers.result(ended)
            self._adapter.settle_hold()
            yield


def _check_count(value: object, what: str) -> None:
    if value is not None and (not isinstance(value, int) or isinstance(value, bool) or value < 1):
        raise InvalidInput(f"{what} must be a whole number above 0, not {value!r}.")
