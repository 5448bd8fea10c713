"""What a producer sees."""

import asyncio
import base64
import functools
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from pydantic import BaseModel

from tests.harness.ledger import until
from tests.harness.server import Server, free_port
from tests.harness.stepped import RealYard
from tests.orchestrator.conftest import add
from workyard import (
    AsyncGeneralManager,
    ConfigurationError,
    Conflict,
    GeneralManager,
    InvalidInput,
    LimitExceeded,
    NotFound,
    RedisUnavailable,
    TooManyJobs,
    UnknownKind,
)
from workyard.orchestrator.client import waiting
from workyard.schemas.settings import DAY, load_settings
from workyard.store.connection import check_server

DEEP = functools.reduce(lambda inner, _: [inner], range(64), [])


@pytest.fixture
def yard(workyard, define):
    return workyard(define(add), max_input_bytes=1000, max_unfinished_jobs=30)


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"kind": "jbo"}, UnknownKind, "The known kinds are job"),
        ({"input": {"m": 1}}, InvalidInput, r"'m' was unexpected\); the fields are n, trail"),
        ({"input": {"trail": ["a", 2]}}, InvalidInput, "at 'trail.1': 2 is not of type 'string'"),
        ({"input": "text"}, InvalidInput, "must be a JSON object"),
        ({"input": {"n": float("nan")}}, InvalidInput, "is not JSON"),
        ({"input": {"trail": ["\ud800"]}}, InvalidInput, "not valid Unicode"),
        ({"input": {"trail": ["é" * 500]}}, LimitExceeded, "WORKYARD_MAX_INPUT_BYTES"),
        ({"input": {"trail": DEEP}}, LimitExceeded, "WORKYARD_MAX_JSON_DEPTH"),
        ({"priority": "urgent"}, InvalidInput, "high, normal or low"),
        ({"delay": -1}, InvalidInput, "delay must be"),
        ({"labels": {"a": 1}}, InvalidInput, "label 'a' must be text"),
        ({"labels": {"a:b": "c"}}, InvalidInput, "colon"),
        ({"idempotency_key": ""}, InvalidInput, "idempotency key"),
        ({"callback_url": "http://127.0.0.1/x"}, InvalidInput, "WORKYARD_CALLBACK_HOSTS"),
    ],
)
def test_a_bad_start_is_refused_by_its_cause_and_queues_nothing(yard, arguments, error, cause):
    with pytest.raises(error, match=cause):
        yard.manager.start(**{"kind": "job"} | arguments)
    assert yard.manager.list().items == []


def test_attachments_have_limits_of_their_own(workyard, define):
    class Upload(BaseModel):
        attachments: list[dict[str, str]]

    manager = workyard(define(add, input=Upload), max_input_bytes=200, max_attachment_bytes=500).manager

    def start(*sizes):
        files = [{"name": "a", "data": base64.b64encode(bytes(size)).decode()} for size in sizes]
        return manager.start("job", {"attachments": files})

    assert start(500, 500).status == "queued"
    with pytest.raises(LimitExceeded, match="WORKYARD_MAX_ATTACHMENT_BYTES"):
        start(501)
    with pytest.raises(LimitExceeded, match="WORKYARD_MAX_ATTACHMENTS"):
        start(*[1] * 6)


def test_an_idempotency_key_gives_the_same_job_even_when_the_queue_is_full(yard):
    job = yard.manager.start("job", {"n": 1, "trail": []}, idempotency_key="order-1")
    for _ in range(29):
        yard.manager.start("job")
    with pytest.raises(TooManyJobs, match="WORKYARD_MAX_UNFINISHED_JOBS"):
        yard.manager.start("job")

    assert yard.manager.start("job", {"trail": [], "n": 1}, idempotency_key="order-1").id == job.id
    with pytest.raises(Conflict, match=job.id):
        yard.manager.start("job", {"n": 2}, idempotency_key="order-1")


def test_jobs_are_kept_for_a_day_or_a_week_and_unfinished_ones_for_ever(yard):
    canceled, retried = (yard.manager.cancel(yard.manager.start("job", delay=5).id) for _ in range(2))
    completed, keyed = yard.run("job"), yard.run("job", idempotency_key="k")
    waiting = yard.start("job", delay=100 * DAY)

    def kept():
        return {job.id for job in yard.manager.list().items}

    yard.advance(DAY - 60)
    assert completed.id in kept()
    yard.advance(120)
    assert kept() == {canceled.id, retried.id, keyed.id, waiting.id}
    yard.manager.retry(retried.id)
    with yard._store.redis() as client:
        assert {client.pttl(key) for key in client.keys(f"*{retried.id}*")} == {-1}
    yard.advance(6 * DAY)
    assert kept() == {retried.id, waiting.id}
    assert yard.run("job", idempotency_key="k").id != keyed.id


def test_cancel_is_harmless_twice_and_when_final(yard):
    done, queued = yard.run("job"), yard.manager.start("job")

    assert yard.manager.cancel(done.id).status == "completed"
    assert yard.manager.cancel(queued.id) == yard.manager.cancel(queued.id)
    assert yard.work() == 0


@pytest.mark.parametrize("job_id", [str(uuid.UUID(int=1)), "", "*", "x:events", None])
@pytest.mark.parametrize("method", ["status", "result", "cancel", "retry", "events", "checkpoints", "errors"])
def test_an_unknown_job_is_not_found(yard, method, job_id):
    with pytest.raises(NotFound, match="There is no job"):
        getattr(yard.manager, method)(job_id)


def test_a_result_that_is_late_is_a_timeout_error(yard):
    with pytest.raises(TimeoutError, match="is still queued"):
        yard.manager.result(yard.manager.start("job").id, timeout=0.01)


def test_list_filters_and_pages_newest_first_with_no_gap_or_repeat(yard):
    jobs = [yard.manager.start("job", labels={"odd": str(n % 2), "third": str(n % 3)}) for n in range(24)]
    yard.work(steps=8)
    for job in jobs[::5]:
        yard.manager.cancel(job.id)
    newest_first = [yard.manager.status(job.id) for job in reversed(jobs)]

    def listed(cursor=None, **filters):
        page = yard.manager.list(limit=3, cursor=cursor, **filters)
        assert page.items or cursor is None
        return page.items + (listed(page.next_cursor, **filters) if page.next_cursor else [])

    assert listed() == listed(kind="job") == newest_first
    assert listed(kind="other") == []
    assert listed(status=["canceled", "completed"]) == [job for job in newest_first if job.final]
    both = {"odd": "1", "third": "0"}
    assert listed(labels=both, status="queued") == [j for j in newest_first if j.labels == both and not j.final]
    since, until = jobs[4].created_at, jobs[20].created_at
    assert listed(since=since, until=until) == [job for job in newest_first if since <= job.created_at < until]


@pytest.mark.parametrize("filters", [{"status": "done"}, {"limit": 0}, {"cursor": "x"}, {"since": "monday"}])
def test_a_bad_filter_is_refused(yard, filters):
    with pytest.raises(InvalidInput, match=next(iter(filters))):
        yard.manager.list(**filters)


def test_waiters_are_woken_by_a_signal_over_one_connection(server, define, monkeypatch):
    monkeypatch.setattr(waiting, "LOOK_AGAIN", 1000)  # so that only a signal can wake them

    async def wait_for_all(yard):
        async with AsyncGeneralManager(server.url) as manager:
            ids = [(await manager.start("job", {"n": n})).id for n in range(100)]

            async def follow():
                return [event.type async for event in manager.events(ids[0], follow=True)]

            waits = asyncio.gather(follow(), *(manager.result(job_id, timeout=None) for job_id in ids))
            await asyncio.to_thread(until, lambda: len(server.client.pubsub_channels("*:ended:*")) == 100)
            assert len(server.client.client_list("pubsub")) == 1
            yard.work()
            return await asyncio.wait_for(waits, 30)

    with RealYard(define(add), server) as yard:
        events, *results = asyncio.run(wait_for_all(yard))

    assert [result.output["n"] for result in results] == list(range(1, 101))
    assert events[-1] == "job.completed"


def test_a_wait_outlasts_a_restart_of_redis(server, define):
    with RealYard(define(add), server) as yard, ThreadPoolExecutor() as pool:
        waiter = pool.submit(yard.manager.result, yard.manager.start("job").id, timeout=60)
        until(lambda: server.client.pubsub_channels("*:ended:*"))
        server.kill()
        server.start()
        yard.work()
        assert waiter.result().status == "completed"


def test_the_async_manager_has_every_method():
    def public(cls):
        return {name for name in dir(cls) if not name.startswith("_")}

    assert public(AsyncGeneralManager) == public(GeneralManager)


def test_namespaces_share_nothing(server, define):
    app = define(add)
    with RealYard(app, server, namespace="a") as one, RealYard(app, server, namespace="b") as other:
        job = one.manager.start("job", idempotency_key="k")

        assert (other.work(), other.manager.list().items) == (0, [])
        assert other.manager.start("job", idempotency_key="k").id != job.id
        assert {key.split(":")[0] for key in server.client.keys()} == {"a", "b"}


def test_an_unreachable_redis_is_named_without_its_password(tmp_path):
    with (
        GeneralManager(f"unix://me:hunter2@{tmp_path}/none?password=hunter2") as manager,
        pytest.raises(RedisUnavailable) as caught,
    ):
        manager.list()
    assert (f"{tmp_path}/none" in caught.value.message, "hunter2" in caught.value.message) == (True, False)


def test_a_full_redis_refuses_a_start_clearly_and_loses_nothing(server, define):
    with RealYard(define(add), server) as yard:
        job = yard.manager.start("job")
        server.client.config_set("maxmemory", 1)
        with pytest.raises(RedisUnavailable, match="takes no writes"):
            yard.manager.start("job")
        server.client.config_set("maxmemory", 0)
        assert [each.id for each in yard.manager.list().items] == [job.id]


def test_a_server_that_could_lose_jobs_gets_warnings(server):
    assert check_server(server.client, load_settings()) == []
    server.client.config_set("appendonly", "no", "maxmemory-policy", "allkeys-lru")
    evicts, forgets = check_server(server.client, load_settings())
    assert ("allkeys-lru" in evicts, "appendonly" in forgets) == (True, True)


def test_a_cluster_is_refused():
    with closing(Server("--cluster-enabled", "yes", "--cluster-port", str(free_port()), "--bind", "127.0.0.1")) as node:
        with pytest.raises(ConfigurationError, match="Cluster is not supported"):
            check_server(node.client, load_settings())
        with GeneralManager(node.url) as manager, pytest.raises(ConfigurationError, match="Cluster is not supported"):
            manager.start("job")


def test_a_producer_imports_neither_celery_nor_langchain():
    code = "import sys; from workyard import GeneralManager, AsyncGeneralManager; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"celery", "kombu", "langchain_core", "langgraph", "fastapi"} & set(loaded) == set()
