"""The one event loop of a process, which async phases and async tools share, and the ways on and off it.

It has a thread of its own. The thread that started a coroutine waits for it, and meanwhile makes its blocking calls.
"""

import asyncio
import contextvars
import os
import sys
import threading
from collections.abc import Awaitable, Callable, Coroutine, Hashable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from workyard.schemas.steps import Interrupt, Stopped
from workyard.toolbox import fibers
from workyard.toolbox.exits import ForkGuard

T = TypeVar("T")
Outcome = tuple[Any, BaseException | None]

CANCEL_AGAIN_AFTER = 5
TO_THREAD_LIMIT = 256

_lock = threading.Lock()
_loop: asyncio.AbstractEventLoop | None = None
_scope: contextvars.ContextVar["_Scope | None"] = contextvars.ContextVar("scope", default=None)
_acting_for: dict[Hashable, Hashable] = {}
"""The task for which each thread or fiber is making a blocking call."""
_of_step: contextvars.ContextVar[set["_Scope"] | None] = contextvars.ContextVar("scopes_of_step", default=None)
_by_token: dict[str, set["_Scope"]] = {}
_contexts: dict[asyncio.Task[Any], contextvars.Context] = {}


class LoopBlocked(Exception):
    """The loop did not take a coroutine up in time, and never will."""


def event_loop() -> asyncio.AbstractEventLoop:
    """It lasts as long as the process, and so do the clients and sessions that are made on it."""
    global _loop
    with _lock:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            _loop.set_task_factory(_make_task)
            # asyncio's own has a few threads per CPU, and all steps of the process share it.
            _loop.set_default_executor(ThreadPoolExecutor(TO_THREAD_LIMIT, thread_name_prefix="workyard-to-thread"))
            threading.Thread(target=_run_forever, args=(_loop,), name="workyard-loop", daemon=True).start()
        return _loop


def is_on_loop() -> bool:
    return _loop is not None and _running_loop() is _loop


def caller() -> Hashable:
    """The calling task, or else thread. Inside `off_loop` it is still the task that called that."""
    return _acting_for.get(me := _task_or_thread(), me)


def context_of(task: asyncio.Task[Any]) -> contextvars.Context:
    """A copy of the context that it began with."""
    return _contexts.get(task, contextvars.Context()).copy()


@contextmanager
def cancelable(token: str) -> Iterator[None]:
    """`cancel(token)` reaches every coroutine that is awaited for this block."""
    reset = _of_step.set(_by_token.setdefault(token, set()))
    try:
        yield
    finally:
        _of_step.reset(reset)
        del _by_token[token]


def cancel(token: str) -> None:
    """From any thread. Whoever waits for those coroutines gets `Stopped`."""
    for scope in _by_token.get(token, set()).copy():
        event_loop().call_soon_threadsafe(scope.stop)


def off_loop(function: Callable[[], T]) -> T:
    """Call a function that blocks. On the shared loop it runs in a thread, while the loop goes on with other tasks.

    It sees the caller's context variables and `sys.exception()`. A task that is canceled meanwhile waits for it.
    """
    if (scope := _scope.get()) is None:
        return function()
    import greenback

    if is_on_loop() and greenback.has_portal() and _task_or_thread() not in _acting_for:
        result: T = greenback.await_(scope.call_in_thread(function, sys.exception()))
        return result
    with scope.counting():
        return function()


def on_loop(awaitable: Awaitable[Any], timeout: float | None = None) -> Any:
    """Await on the shared loop. Tasks that this starts may outlive it, as a client's do."""

    async def limited() -> Any:
        async with asyncio.timeout(timeout):
            return await awaitable

    scope = _Scope(ends_tasks=False)
    return off_loop(lambda: scope.run(limited())) if is_on_loop() else scope.run(limited())


def run_phase(coroutine: Awaitable[Any], patience: float) -> Any:
    """Await on the shared loop, then cancel the tasks that are left and wait for their calls.

    Raises `LoopBlocked` if it has not begun after `patience` seconds.
    """
    return _Scope(ends_tasks=True).run(coroutine, patience)


class _Scope:
    """One coroutine on the loop, with the tasks and blocking calls that it starts."""

    def __init__(self, *, ends_tasks: bool) -> None:
        self.tasks: set[asyncio.Task[Any]] = set()
        self._ends_tasks = ends_tasks
        self._ended = self._stopped = False
        self._main: asyncio.Task[None] | None = None
        self._finished = Future[Outcome]()
        self._inbox: SimpleQueue[Callable[[], None] | Outcome] = SimpleQueue()
        self._thread_is_free = True
        self._calls: set[Future[None]] = set()

    def run(self, awaitable: Awaitable[Any], patience: float | None = None) -> Any:
        if is_on_loop() and not fibers.in_fiber():
            raise RuntimeError("This call would block the event loop that it waits for. Make it from a task.")
        if (of_step := _of_step.get()) is None:
            of_step = set()
        of_step.add(self)
        try:
            value, error = self._run(awaitable, patience)
        finally:
            of_step.discard(self)
        if self._stopped and error is not None:
            raise Stopped from error
        return fibers.unwrap(value, error)

    def stop(self) -> None:
        if self._main and not self._stopped:
            self._stopped = True
            self._main.cancel()

    def _run(self, awaitable: Awaitable[Any], patience: float | None) -> Outcome:
        loop, context, begun = event_loop(), contextvars.copy_context(), Future[None]()
        context.run(_scope.set, self)

        def begin() -> None:
            if begun.set_running_or_notify_cancel():
                self._main = loop.create_task(self._await(awaitable))

        loop.call_soon_threadsafe(begin, context=context)
        if fibers.in_fiber():
            self._thread_is_free = False
            return fibers.result(self._finished)
        try:
            while not isinstance(item := self._next(begun, patience), tuple):
                item()
        except (KeyboardInterrupt, SystemExit):  # a signal
            if not begun.cancel():
                loop.call_soon_threadsafe(self.stop)
            raise
        return item

    @contextmanager
    def counting(self) -> Iterator[None]:
        self._calls.add(call := Future[None]())
        try:
            yield
        finally:
            self._calls.discard(call)
            call.set_result(None)

    async def call_in_thread(self, function: Callable[[], Any], handling: BaseException | None) -> Any:
        if self._ended and self._ends_tasks:
            raise asyncio.CancelledError
        loop, task, context, done = event_loop(), caller(), contextvars.copy_context(), fibers.Uncancelable[Outcome]()
        # The waiting thread if it can be, as a plain tool may have objects that only that thread can use.
        borrowed, self._thread_is_free = self._thread_is_free, False

        def settle(outcome: Outcome) -> None:
            self._thread_is_free |= borrowed
            done.set_result(outcome)

        def work() -> None:
            _acting_for[me := _task_or_thread()] = task
            try:
                outcome: Outcome = context.run(_call_while_handling, function, handling), None
            except BaseException as error:
                outcome = None, error
            del _acting_for[me]
            loop.call_soon_threadsafe(settle, outcome)

        with self.counting():
            if borrowed:
                self._inbox.put(work)
            else:
                fibers.start(work)
            try:
                await done
            except asyncio.CancelledError:
                if not isinstance(done.result()[1], Interrupt):
                    raise
        return fibers.unwrap(*done.result())

    def _next(self, begun: Future[None], patience: float | None) -> Callable[[], None] | Outcome:
        try:
            return self._inbox.get(timeout=patience)
        except Empty:
            if begun.cancel():
                raise LoopBlocked from None
        return self._inbox.get()

    async def _await(self, awaitable: Awaitable[Any]) -> None:
        try:
            with ForkGuard():
                outcome: Outcome = await awaitable, None
        except BaseException as error:
            outcome = None, error
        while self._ends_tasks and self.tasks:
            for task in self.tasks:
                task.cancel()
            with suppress(asyncio.CancelledError):
                await asyncio.wait(self.tasks, timeout=CANCEL_AGAIN_AFTER)
        self._ended = True
        while self._calls:
            for call in self._calls.copy():
                with suppress(asyncio.CancelledError):
                    await asyncio.shield(asyncio.wrap_future(call))
        self._thread_is_free = False
        self._inbox.put(outcome)
        self._finished.set_result(outcome)

    def adopt(self, task: asyncio.Task[Any]) -> None:
        """A task that an installed library starts for itself is left alone: it may keep a cached client alive."""
        parent = asyncio.current_task()
        if not self._ends_tasks or parent is None or not (parent is self._main or parent in self.tasks):
            return
        frame = sys._getframe(2)  # noqa: SLF001
        while frame.f_back and frame.f_code.co_name.lstrip("_") in ("create_task", "ensure_future"):
            frame = frame.f_back
        if not any(folder in frame.f_code.co_filename for folder in ("/site-packages/", "/dist-packages/")):
            self.tasks.add(task)
            task.add_done_callback(self.tasks.discard)


def _make_task(loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any) -> asyncio.Task[Any]:
    if (scope := _scope.get()) is None:
        return asyncio.Task(coroutine, loop=loop, **options)
    task = asyncio.Task(_with_portal(coroutine), loop=loop, **options)
    task.add_done_callback(partial(_close, coroutine))
    _contexts[task] = contextvars.copy_context()
    task.add_done_callback(_contexts.pop)
    scope.adopt(task)
    return task


async def _with_portal(coroutine: Coroutine[Any, Any, Any]) -> Any:
    """greenback's portal is what lets a plain function in this task wait without blocking the loop."""
    import greenback  # not at the top: the slim client imports this module, and has no greenback

    with ForkGuard():
        return await greenback.with_portal_run(lambda: coroutine)


def _close(coroutine: Coroutine[Any, Any, Any], task: asyncio.Task[Any]) -> None:
    if task.cancelled():  # perhaps before it began, and Python would warn that it was never awaited
        coroutine.close()


def _call_while_handling(function: Callable[[], Any], error: BaseException | None) -> Any:
    if error is None:
        return function()
    trace = error.__traceback__
    try:
        raise error
    except BaseException:
        error.__traceback__ = trace
        return function()


def _task_or_thread() -> Hashable:
    return ((loop := _running_loop()) and asyncio.current_task(loop)) or threading.get_ident()


def _running_loop() -> asyncio.AbstractEventLoop | None:
    return asyncio._get_running_loop()  # noqa: SLF001 (in asyncio's __all__, and it costs no exception)


def _run_forever(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        with suppress(SystemExit, KeyboardInterrupt):  # a task's, which whoever awaits that task also gets
            loop.run_forever()


def _forget_after_fork() -> None:
    global _lock, _loop
    _lock, _loop = threading.Lock(), None


os.register_at_fork(after_in_child=_forget_after_fork)
