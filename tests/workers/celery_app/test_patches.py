"""Each patch, against the part of Celery or kombu that it changes."""

import multiprocessing
import os
import queue
import signal
import threading
from types import SimpleNamespace

import psutil
import pytest
from celery import Celery
from celery.concurrency import asynpool, thread
from celery.worker.consumer import Consumer
from kombu import Connection
from kombu.asynchronous import Hub, set_event_loop
from kombu.exceptions import OperationalError

from tests.harness.ledger import until
from workyard.workers.celery_app.patches import apply_patches


@pytest.fixture(autouse=True)
def _patched():
    apply_patches()


def test_a_closed_channel_raises_a_connection_error_which_a_worker_survives(server):
    connection = Connection(server.url.replace("unix://", "redis+socket://"))
    channel = connection.default_channel
    recoverable = connection.connection_errors
    connection.close()

    with pytest.raises(recoverable, match="closed"):
        channel._put("queue", {"properties": {}})


def test_a_worker_tries_to_reconnect_about_every_second_however_long_the_outage(tmp_path):
    app = Celery(set_as_current=False)
    app.conf.update(broker_connection_retry_on_startup=True, broker_connection_max_retries=8)
    consumer = SimpleNamespace(app=app, first_connection_attempt=True, broker_connection_retry_attempt=0)
    pauses = []

    with pytest.MonkeyPatch.context() as patch, pytest.raises(OperationalError):  # noqa: PT012
        patch.setattr("kombu.utils.functional.sleep", pauses.append)
        Consumer.ensure_connected(consumer, Connection(f"redis+socket://{tmp_path}/none"))

    assert 0 < sum(pauses) <= 8 * 1.25


def test_the_pool_is_checked_for_dead_children_ten_times_a_second():
    pool = asynpool.AsynPool.__new__(asynpool.AsynPool)
    assert pool.timers == {pool.maintain_pool: 0.1}


def test_a_child_that_dies_at_boot_or_idle_is_replaced(fleet, ledger):
    fleet = fleet("tests.apps.faults:app")
    worker = fleet.worker(env={"WORKYARD_APP": "tests.apps.stillborn:app"})
    assert fleet.manager.result(fleet.manager.start("single").id).status == "completed"
    assert len(ledger.read("died at boot")) == 1

    (child,) = psutil.Process(worker.pid).children()
    os.kill(child.pid, signal.SIGKILL)
    until(lambda: not psutil.pid_exists(child.pid))

    assert fleet.manager.result(fleet.manager.start("single").id).status == "completed"


def test_a_child_that_is_done_exits_without_sleeping(monkeypatch):
    calls = []
    monkeypatch.setattr("billiard.pool.time", SimpleNamespace(sleep=lambda seconds: calls.append("sleep")))
    monkeypatch.setattr("billiard.pool.os", SimpleNamespace(_exit=lambda status: calls.append(status)))

    asynpool.Worker._do_exit(SimpleNamespace(on_exit=None, outq=queue.Queue()), 1, 0)

    assert calls == [0]


def test_a_child_whose_last_result_is_never_read_gives_up_within_a_second(monkeypatch):
    pauses = []
    monkeypatch.setattr("billiard.pool.time", SimpleNamespace(sleep=pauses.append))

    asynpool.Worker._ensure_messages_consumed(SimpleNamespace(on_ready_counter=SimpleNamespace(value=0)), completed=1)

    assert 0 < sum(pauses) <= 1


def test_a_stopping_parent_pauses_only_briefly_at_a_silent_child(monkeypatch):
    pauses = []
    monkeypatch.setattr("workyard.workers.celery_app.patches.time", SimpleNamespace(sleep=pauses.append))
    handler = SimpleNamespace(_finish_partial_read=lambda fd, child: False)
    reader, writer = multiprocessing.Pipe(duplex=False)

    with reader, writer:
        children = {1: SimpleNamespace(outq=SimpleNamespace(_reader=reader))}
        asynpool.ResultHandler._flush_outqueue(handler, 1, None, children, None)

    assert pauses == [0.01]


def test_a_thread_that_finishes_wakes_the_event_loop():
    hub, woken, pool = Hub(), threading.Event(), thread.TaskPool(1)
    hub.call_soon = lambda callback: woken.set()
    set_event_loop(hub)
    try:
        pool.on_apply(lambda: None, (), {}, callback=lambda result: None)
        assert woken.wait(20)
    finally:
        set_event_loop(None)
        pool.on_stop()
        hub.close()
