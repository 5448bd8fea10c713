"""Every change that we make to Celery 5.7 and kombu 5.7. tests/workers/celery_app/test_patches.py shows each fault."""

import logging
import multiprocessing
import time
from functools import cache, partial
from multiprocessing.process import AuthenticationString  # type: ignore[attr-defined]
from types import SimpleNamespace
from typing import Any

import billiard.common
import billiard.pool
import celery.apps.worker
import redis
from celery import _state, signals
from celery.concurrency import asynpool, prefork, thread
from celery.worker import WorkController
from celery.worker.consumer import Consumer
from kombu.asynchronous import get_event_loop
from kombu.transport.redis import Channel, PrefixedRedisPubSub

from workyard.store.connection import is_full
from workyard.store.sentinel import connection_class
from workyard.toolbox.exits import shutdown_checks

POOL_CHECK_INTERVAL = 0.1
RECONNECT_INTERVALS = {"interval_start": 0.25, "interval_step": 0.25, "interval_max": 1}

originals: dict[tuple[Any, str], Any] = {}
"""What each patch replaced, so that its test can show that the library still needs it."""


@cache
def apply_patches() -> None:
    _survive_a_restart_of_redis()
    _follow_the_sentinels()
    _subscribe_by_name()
    _start_on_a_full_redis()
    _log_what_celery_would_print()
    _reconnect_promptly()
    _replace_dead_children_at_once()
    _survive_a_child_dying_at_boot()
    _let_children_exit_at_once()
    _read_last_results_promptly()
    _fetch_as_soon_as_a_thread_is_free()
    _let_children_use_multiprocessing()
    _forget_a_tasks_exit_status()
    _announce_a_cold_shutdown_in_time()
    _leave_the_default_app_to_the_user()
    shutdown_checks.append(billiard.common.terminate_handler_fired)  # tells a signal from a phase's sys.exit


def _replace(owner: Any, name: str, value: Any) -> None:
    originals.setdefault((owner, name), getattr(owner, name))  # which fails if the library has dropped it
    setattr(owner, name, value)


def _survive_a_restart_of_redis() -> None:
    """A channel that was closed while it held a message raises AttributeError, which ends the worker."""
    connparams = Channel._connparams

    def checked(channel: Any, *args: Any, **kwargs: Any) -> Any:
        if channel.connection is None or channel.connection.client is None:
            raise redis.ConnectionError("The channel is closed.")
        return connparams(channel, *args, **kwargs)

    _replace(Channel, "_connparams", checked)


def _follow_the_sentinels() -> None:
    """kombu's own Sentinel transport keeps waiting for messages from a primary that has been cut off."""
    connparams = Channel._connparams

    def to_primary(channel: Any, *args: Any, **kwargs: Any) -> Any:
        client = channel.connection and channel.connection.client
        if url := client and client.transport_options.get("workyard_sentinel"):
            channel.connection_class = channel.connection_class_ssl = connection_class(url)
        return connparams(channel, *args, **kwargs)

    _replace(Channel, "_connparams", to_primary)


def _subscribe_by_name() -> None:
    """An ACL allows a pattern only if it lists that very pattern, and kombu takes every channel's name for one."""

    def by_name(plain: str, of_patterns: Any) -> Any:
        def call(pubsub: Any, topics: list[str]) -> Any:
            has_pattern = any(set(topic) & set("*?[") for topic in topics)
            return of_patterns(pubsub, topics) if has_pattern else getattr(pubsub, plain)(topics)

        return call

    for plain in ("subscribe", "unsubscribe"):
        _replace(PrefixedRedisPubSub, f"p{plain}", by_name(plain, getattr(PrefixedRedisPubSub, f"p{plain}")))


def _start_on_a_full_redis() -> None:
    """A worker cannot start unless it can record its queues' bindings, which our messages do not need."""
    queue_bind = Channel._queue_bind

    def if_there_is_room(channel: Any, *args: Any) -> None:
        try:
            queue_bind(channel, *args)
        except redis.ResponseError as error:
            if not is_full(error):
                raise

    _replace(Channel, "_queue_bind", if_there_is_room)


def _log_what_celery_would_print() -> None:
    """It prints "Warm shutdown" and the like as plain text, among lines of JSON."""
    _replace(celery.apps.worker, "safe_say", lambda message, *_: logging.getLogger("workyard").info(message.strip()))


def _reconnect_promptly() -> None:
    """After an outage a worker stays deaf for the rest of a backoff that grows to 30 s, which no setting changes."""
    ensure_connected = Consumer.ensure_connected

    def promptly(consumer: Any, connection: Any) -> Any:
        connection.ensure_connection = partial(connection.ensure_connection, **RECONNECT_INTERVALS)
        return ensure_connected(consumer, connection)

    _replace(Consumer, "ensure_connected", promptly)


def _replace_dead_children_at_once() -> None:
    """A killed child's place can stay empty until the next check, which is every 5 s."""
    _replace(asynpool.AsynPool, "timers", property(lambda pool: {pool.maintain_pool: POOL_CHECK_INTERVAL}))


def _survive_a_child_dying_at_boot() -> None:
    """Celery ends the whole worker for it, though the pool would replace the child like any other."""
    _replace(asynpool.AsynPool, "did_start_ok", lambda pool: True)


def _let_children_exit_at_once() -> None:
    """A child that is done sleeps for a second, awaiting a signal that a parent who is stopping never sends."""
    do_exit = asynpool.Worker._do_exit

    def at_once(worker: Any, *args: Any, **kwargs: Any) -> None:
        billiard.pool.time = SimpleNamespace(sleep=lambda seconds: None)  # this process has nothing else left to do
        do_exit(worker, *args, **kwargs)

    _replace(asynpool.Worker, "_do_exit", at_once)


def _read_last_results_promptly() -> None:
    """A child gives its parent 30 s to read its last result, which a parent who is stopping may never do.

    A second is enough once the parent no longer pauses for half of one at each child that has nothing to say.
    """
    _replace(billiard.pool, "GUARANTEE_MESSAGE_CONSUMPTION_RETRY_LIMIT", 10)  # of 0.1 s each
    _replace(asynpool, "sleep", lambda seconds: time.sleep(min(seconds, 0.01)))


def _fetch_as_soon_as_a_thread_is_free() -> None:
    """Without prefetch, a full thread pool is noticed to have room only when the event loop next wakes."""
    on_apply = thread.TaskPool.on_apply

    def waking(pool: Any, *args: Any, **kwargs: Any) -> Any:
        result = on_apply(pool, *args, **kwargs)
        if hub := get_event_loop():
            result.f.add_done_callback(lambda _: hub.call_soon(lambda: None))
        return result

    _replace(thread.TaskPool, "on_apply", waking)


def _let_children_use_multiprocessing() -> None:
    """billiard poses as multiprocessing's current process: a daemon, with a key that `spawn` cannot send."""
    after_fork = asynpool.Worker.after_fork

    def as_a_parent(worker: Any) -> None:
        process: Any = multiprocessing.current_process()
        process._config.update(daemon=False, authkey=AuthenticationString(process.authkey))
        on_exit = worker.on_exit

        def end_pools(pid: int, status: int) -> None:  # billiard skips `atexit`, where multiprocessing does this
            for child in multiprocessing.active_children():
                child.terminate()
            if on_exit:
                on_exit(pid, status)

        worker.on_exit = end_pools
        after_fork(worker)

    _replace(asynpool.Worker, "after_fork", as_a_parent)


def _forget_a_tasks_exit_status() -> None:
    """A child remembers the last argument of `sys.exit` as its own status, and fails to exit if that was a text."""
    do_exit = asynpool.Worker._do_exit

    def with_a_number(worker: Any, pid: int, status: object, error: Exception | None = None) -> None:
        do_exit(worker, pid, status if isinstance(status, int) else None, error)

    _replace(asynpool.Worker, "_do_exit", with_a_number)


def _announce_a_cold_shutdown_in_time() -> None:
    """On SIGQUIT Celery waits for the running tasks before it sends the signal on which we would stop them."""
    wait = WorkController.wait_for_soft_shutdown  # the first thing that a cold shutdown does

    def then_announce(worker: Any) -> None:
        wait(worker)
        signals.worker_shutting_down.send(sender=worker.hostname, sig="SIGQUIT", how="Cold", exitcode=1)

    _replace(WorkController, "wait_for_soft_shutdown", then_announce)


def _leave_the_default_app_to_the_user() -> None:
    """A child makes its worker's app the default without asking it. Every other thread takes that for the current one.

    So the user's own app becomes the default, as it would in a worker of theirs.
    """
    _replace(prefork, "set_default_app", lambda app: app.set_default())

    def choose(**_: Any) -> None:
        fallback = _state.default_app is None or _state.default_app.main == "default"
        if fallback and _state._tls.current_app:
            _state._tls.current_app.set_default()

    signals.worker_init.connect(choose, weak=False)
