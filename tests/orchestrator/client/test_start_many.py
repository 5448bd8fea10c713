import asyncio
from contextlib import closing

import pytest

from tests.harness.stepped import RealYard
from tests.orchestrator.conftest import add
from workyard import AsyncGeneralManager, BatchItem, Conflict, InvalidInput, TooManyJobs


@pytest.fixture
def yard(define, server):
    with closing(RealYard(define(add), server, max_unfinished_jobs=1500)) as opened:
        yield opened


def test_jobs_run_in_order_with_the_batchs_options_and_their_own(yard):
    items = [{"n": 1}, BatchItem({"n": 2}, labels={"b": "own"}), None]
    jobs = yard.manager.start_many("job", items, labels={"a": "all"}, priority="high")
    yard.work()
    assert [yard.manager.result(job.id).output["n"] for job in jobs] == [2, 3, 1]
    assert [job.labels for job in jobs] == [{"a": "all"}, {"a": "all", "b": "own"}, {"a": "all"}]
    assert {yard.manager.status(job.id).priority for job in jobs} == {"high"}


def test_a_key_gives_one_job_within_a_batch_and_across_batches(yard):
    items = [BatchItem({"n": n % 2}, idempotency_key=f"k{n % 2}") for n in range(4)]
    first, again = ([job.id for job in yard.manager.start_many("job", items)] for _ in range(2))
    assert (first, first[:2], yard.manager.count()) == (again, first[2:], 2)


@pytest.mark.parametrize(
    ("bad", "error"), [({"n": "many"}, InvalidInput), (BatchItem({"n": 5}, idempotency_key="taken"), Conflict)]
)
def test_one_bad_item_refuses_all_however_far_in_it_is(yard, bad, error):
    yard.manager.start("job", idempotency_key="taken")
    with pytest.raises(error, match=r"1,?200"):
        yard.manager.start_many("job", [{}] * 1200 + [bad])
    assert yard.manager.count() == 1


def test_a_batch_that_does_not_fit_starts_nothing(yard):
    with pytest.raises(TooManyJobs):
        yard.manager.start_many("job", [{}] * 1501)
    assert yard.manager.count() == 0


def test_pages_miss_no_job_when_many_share_a_timestamp(yard):
    ids = [job.id for _ in range(3) for job in yard.manager.start_many("job", [{}] * 40, labels={"a": "b", "c": "d"})]
    for name in yard._store.send(("KEYS", "workyard:index:*")):
        with yard._store.redis() as client:
            client.zadd(name, dict.fromkeys(ids, 1), xx=True)
    for filters in ({}, {"labels": {"a": "b", "c": "d"}}):
        seen, cursor = [], None
        while True:
            page = yard.manager.list(**filters, limit=7, cursor=cursor)
            seen += [job.id for job in page.items]
            if not (cursor := page.next_cursor):
                break
        assert sorted(seen) == sorted(ids)


def test_the_async_manager_starts_a_batch(yard, server):
    async def start():
        async with AsyncGeneralManager(server.url) as manager:
            return await manager.start_many("job", [{"n": 1}, {"n": 2}])

    assert [yard.finish(job.id).output["n"] for job in asyncio.run(start())] == [2, 3]
