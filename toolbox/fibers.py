"""Lets the engine's plain functions wait without holding a thread, which is how the async pool runs them.

A fiber is a task of the event loop that runs a plain function, and greenback suspends it wherever that waits. Outside
the async pool there are none, and each function here is the ordinary blocking one.
"""

import asyncio
import contextvars
import threading
import time
from collections.abc import AsyncIterable, Awaitable, Callable, Collection, Iterator
from concurrent import futures
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, Protocol, TypeVar

T = TypeVar("T")

REDIS_THREADS = 16


class Timer(Protocol):
    def cancel(self) -> None: ...


class Uncancelable(asyncio.Future[T]):
    """The task that awaits it gets its `CancelledError` only when this is done."""

    def cancel(self, msg: Any = None) -> bool:
        return False


class _Pools:
    def __init__(self, loop: asyncio.AbstractEventLoop, threads: int) -> None:
        self.loop, self.threads = loop, threads
        # Apart, so that slow functions of the app cannot hold up the writes of all other steps.
        self.for_app = ThreadPoolExecutor(threads, thread_name_prefix="workyard-sync")
        self.for_redis = ThreadPoolExecutor(REDIS_THREADS, thread_name_prefix="workyard-redis")
        self.app_calls: set[Future[Any]] = set()
        self.tasks: set[asyncio.Task[None]] = set()


_pools: _Pools | None = None


def enable(loop: asyncio.AbstractEventLoop, threads: int) -> None:
    global _pools
    _pools = _Pools(loop, threads)


def in_fiber() -> bool:
    if _pools is None or asyncio._get_running_loop() is not _pools.loop:  # noqa: SLF001 (in asyncio's __all__)
        return False
    import greenback

    return bool(greenback.has_portal())


def threads_are_full() -> bool:
    return _pools is not None and len(_pools.app_calls) >= _pools.threads


def start_fiber(function: Callable[[], T]) -> Future[T]:
    """From any thread."""
    import greenback

    assert _pools
    pools, future = _pools, Future[T]()

    def begin() -> None:
        task = asyncio.Task(greenback.with_portal_run_sync(_fulfil, future, function), loop=pools.loop)
        pools.tasks.add(task)  # the loop itself keeps no task alive
        task.add_done_callback(pools.tasks.discard)

    pools.loop.call_soon_threadsafe(begin)
    return future


def start(function: Callable[[], T], *, blocks: bool = False) -> Future[T]:
    """Run a function beside this one, with a copy of its context. One that `blocks` always gets a thread."""
    if _pools and in_fiber():
        if not blocks:
            return start_fiber(function)
        _pools.app_calls.add(future := _pools.for_app.submit(contextvars.copy_context().run, function))
        future.add_done_callback(_pools.app_calls.discard)
        return future
    future, context = Future[T](), contextvars.copy_context()
    threading.Thread(target=context.run, args=(_fulfil, future, function), name="workyard-call", daemon=True).start()
    return future


def in_thread(function: Callable[[], T]) -> T:
    """Call a plain function of the app's, which may block for as long as it likes."""
    return result(start(function, blocks=True)) if in_fiber() else function()


def blocking(function: Callable[[], T]) -> T:
    """Call a function of ours that waits for Redis, or for something else that is brief."""
    if _pools and in_fiber():
        return result(_pools.for_redis.submit(contextvars.copy_context().run, function))
    return function()


def later(seconds: float, function: Callable[[], object]) -> Timer:
    """As `blocking`, in the background and after a delay."""
    if _pools and in_fiber():
        return _pools.loop.call_later(seconds, _pools.for_redis.submit, function)
    timer = threading.Timer(seconds, function)
    timer.daemon = True
    timer.start()
    return timer


def wait(waited: Collection[Future[T]], timeout: float | None = None) -> list[Future[T]]:
    """Those that are done, once any is."""
    if not in_fiber():
        return list(futures.wait(waited, timeout, futures.FIRST_COMPLETED).done)
    loop = asyncio.get_running_loop()
    woken = Uncancelable[None]()

    def wake() -> None:
        if not woken.done():
            woken.set_result(None)

    for future in waited:
        future.add_done_callback(lambda _: loop.call_soon_threadsafe(wake))
    timer = None if timeout is None else loop.call_later(timeout, wake)
    try:
        await_(woken)
    finally:
        if timer:
            timer.cancel()
    return [future for future in waited if future.done()]


def result(future: Future[T]) -> T:
    if not future.done():
        wait([future])
    return unwrap(None, error) if (error := future.exception()) else future.result()


def unwrap(value: Any, error: BaseException | None) -> Any:
    if error is None:
        return value
    context = error.__context__
    try:
        raise error
    finally:
        error.__context__ = context  # raising it again must not hide what caused it


def sleep(seconds: float) -> None:
    await_(asyncio.sleep(seconds)) if in_fiber() else time.sleep(seconds)


def await_(awaitable: Awaitable[T]) -> T:
    """Only in a fiber."""
    import greenback

    return greenback.await_(awaitable)


def iterate(items: AsyncIterable[T]) -> Iterator[T]:
    """Only in a fiber."""
    iterator = aiter(items)
    with suppress(StopAsyncIteration):
        while True:
            yield await_(anext(iterator))


class Lock:
    """One that a fiber may hold while it waits. Waiters get it in order."""

    def __init__(self) -> None:
        self._joining = threading.Lock()
        self._last: Future[None] | None = None

    def __enter__(self) -> None:
        with self._joining:
            before, self._last = self._last, (mine := Future[None]())
        try:
            if before:
                result(before)
        except BaseException:
            assert before
            before.add_done_callback(partial(_pass_on, mine))
            raise
        self._held = mine

    def __exit__(self, *_: object) -> None:
        self._held.set_result(None)


def _pass_on(turn: Future[None], _: object) -> None:
    turn.set_result(None)


def _fulfil(future: Future[T], function: Callable[[], T]) -> None:
    try:
        value = function()
    except BaseException as error:
        future.set_exception(error)
    else:
        future.set_result(value)
