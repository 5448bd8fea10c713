"""Each patch, against the part of Celery or kombu that it changes.

A test that takes `patched` also runs on the library as it comes, and expects the fault. If that run fails after an
upgrade, the patch is no longer needed.
"""

import multiprocessing
import os
import queue
import signal
import sys
import threading
from contextlib import closing, nullcontext, suppress
from multiprocessing.process import AuthenticationString
from types import SimpleNamespace

import billiard
import psutil
import pytest
import redis
from celery import Celery, signals
from celery.apps.worker import on_cold_shutdown
from celery.concurrency import asynpool, thread
from celery.worker import WorkController
from celery.worker.consumer import Consumer
from kombu import Connection, Exchange, Queue
from kombu.asynchronous import Hub, set_event_loop
from kombu.exceptions import OperationalError
from kombu.transport.redis import PrefixedRedisPubSub

from tests.harness.ledger import until
from tests.harness.server import Server
from workyard.workers.celery_app import patches


@pytest.fixture(params=[True, False], ids=["patched", "as it comes"])
def patched(request, monkeypatch):
    patches.apply_patches()
    if not request.param:
        for (owner, name), original in patches.originals.items():
            monkeypatch.setattr(owner, name, original)
    return request.param


def test_a_closed_channel_raises_a_connection_error_which_a_worker_survives(patched, server):
    connection = Connection(server.url.replace("unix://", "redis+socket://"))
    channel = connection.default_channel
    recoverable = connection.connection_errors
    connection.close()

    with pytest.raises(recoverable if patched else AttributeError, match="closed" if patched else "NoneType"):
        channel._put("queue", {"properties": {}})


def test_a_worker_tries_to_reconnect_about_every_second_however_long_the_outage(patched, tmp_path, monkeypatch):
    app = Celery(set_as_current=False)
    app.conf.update(broker_connection_retry_on_startup=True, broker_connection_max_retries=8)
    consumer = SimpleNamespace(app=app, first_connection_attempt=True, broker_connection_retry_attempt=0)
    pauses = []
    monkeypatch.setattr("kombu.utils.functional.sleep", pauses.append)

    with pytest.raises(OperationalError):
        Consumer.ensure_connected(consumer, Connection(f"redis+socket://{tmp_path}/none"))

    assert pauses
    assert (sum(pauses) <= 8 * 1.25) == patched


def test_the_pool_is_checked_for_dead_children_several_times_a_second(patched):
    pool = asynpool.AsynPool.__new__(asynpool.AsynPool)
    assert (pool.timers[pool.maintain_pool] < 0.5) == patched


def test_a_pool_has_started_well_even_if_a_child_died_at_boot(patched):
    assert asynpool.AsynPool.did_start_ok(SimpleNamespace(_join_exited_workers=lambda: [1])) == patched


def test_a_child_that_dies_at_boot_or_idle_is_replaced(fleet, ledger):
    fleet = fleet("tests.apps.faults:app")
    worker = fleet.worker(env={"WORKYARD_APP": "tests.apps.stillborn:app"})
    assert fleet.manager.result(fleet.manager.start("single").id).status == "completed"
    assert len(ledger.read("died at boot")) == 1

    (child,) = psutil.Process(worker.pid).children()
    os.kill(child.pid, signal.SIGKILL)
    until(lambda: not psutil.pid_exists(child.pid))

    assert fleet.manager.result(fleet.manager.start("single").id).status == "completed"


def exit_child(monkeypatch, status):
    calls = []
    monkeypatch.setattr("billiard.pool.time", SimpleNamespace(sleep=lambda seconds: calls.append("sleep")))
    monkeypatch.setattr("billiard.pool.os", SimpleNamespace(_exit=calls.append))
    asynpool.Worker._do_exit(SimpleNamespace(on_exit=None, outq=queue.Queue()), 1, status)
    return calls


def test_a_child_that_is_done_exits_without_sleeping(patched, monkeypatch):
    assert exit_child(monkeypatch, 0) == ([0] if patched else ["sleep", 0])


def test_a_child_exits_with_a_number_after_a_task_gave_sys_exit_a_text(patched, monkeypatch):
    assert exit_child(monkeypatch, "why")[-1] == (0 if patched else "why")


def test_a_child_whose_last_result_is_never_read_gives_up_within_a_second(patched, monkeypatch):
    pauses = []
    monkeypatch.setattr("billiard.pool.time", SimpleNamespace(sleep=pauses.append))

    asynpool.Worker._ensure_messages_consumed(SimpleNamespace(on_ready_counter=SimpleNamespace(value=0)), completed=1)

    assert (0 < sum(pauses) <= 1) == patched


def test_a_stopping_parent_pauses_only_briefly_at_a_silent_child(patched, monkeypatch):
    pauses = []
    monkeypatch.setattr(patches, "time", SimpleNamespace(sleep=pauses.append))
    if not patched:
        monkeypatch.setattr(asynpool, "sleep", pauses.append)
    handler = SimpleNamespace(_finish_partial_read=lambda fd, child: False)
    reader, writer = multiprocessing.Pipe(duplex=False)

    with reader, writer:
        children = {1: SimpleNamespace(outq=SimpleNamespace(_reader=reader))}
        asynpool.ResultHandler._flush_outqueue(handler, 1, None, children, None)

    assert (sum(pauses) < 0.1) == patched


def test_a_thread_that_finishes_wakes_the_event_loop(patched):
    hub, woken, pool = Hub(), threading.Event(), thread.TaskPool(1)
    hub.call_soon = lambda callback: woken.set()
    set_event_loop(hub)
    try:
        pool.on_apply(lambda: None, (), {}, callback=lambda result: None).wait(20)
    finally:
        pool.on_stop()
        set_event_loop(None)
        hub.close()

    assert woken.is_set() == patched


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_can_start_processes_with_multiprocessing(patched):
    def child():
        asynpool.Worker.after_fork(SimpleNamespace(inq=0, outq=0, initializer=None, sigprotection=False, on_exit=None))
        faults = not isinstance(multiprocessing.current_process().authkey, AuthenticationString)
        with suppress(AssertionError):
            multiprocessing.get_context("fork").Process(target=int).start()
            sys.exit(10 + faults)
        sys.exit(11 + faults)

    process = billiard.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join()

    assert process.exitcode == (10 if patched else 12)


def test_a_cold_shutdown_is_announced_before_the_pool_is_waited_for(patched, monkeypatch):
    order = []
    monkeypatch.setattr("celery.apps.worker.install_worker_term_hard_handler", lambda *args, **options: None)
    monkeypatch.setattr("celery.worker.state.should_terminate", None)
    monkeypatch.setattr(signals.worker_shutting_down, "send", lambda how, **_: order.append(how))
    worker = WorkController.__new__(WorkController)
    worker.app, worker.hostname = Celery(set_as_current=False), "test"
    pool = SimpleNamespace(stop=lambda: order.append("wait"))
    worker.consumer = SimpleNamespace(task_consumer=None, cancel_active_requests=lambda: None, pool=pool)

    on_cold_shutdown(worker)

    assert order == (["Cold", "wait"] if patched else ["wait"])


def test_a_channel_is_subscribed_to_by_name_which_an_acl_allows(patched, server):
    with PrefixedRedisPubSub(server.client.connection_pool, global_keyprefix="a:") as pubsub:
        pubsub.psubscribe(["pidbox"])
        assert pubsub.parse_response()[0] == ("subscribe" if patched else "psubscribe")


def test_a_queue_is_bound_on_a_full_redis(patched):
    with (
        closing(Server("--maxmemory", "1")) as full,
        Connection(full.url.replace("unix", "redis+socket")) as connection,
    ):
        queue = Queue("a", Exchange("a"), "a")(connection.default_channel)
        with nullcontext() if patched else pytest.raises(redis.ResponseError, match="maxmemory"):
            queue.declare()
