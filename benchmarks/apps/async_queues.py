"""The speed job on BullMQ and on Docket. Each step writes one checkpoint, and queues the next step."""

import asyncio
import json
import sys
from contextlib import AsyncExitStack

import redis.asyncio

from benchmarks.apps.shape import DONE, PHASES
from tests.harness.ledger import Ledger

AT_ONCE = 10
"""Docket's default. BullMQ's is 1, with which it is slower."""


async def advance(client, job_id, state, add):
    state["count"] += 1
    if state["count"] == PHASES:
        await client.rpush(DONE, json.dumps(state))
    else:
        await client.hset(f"job:{job_id}", state["count"], json.dumps(state))
        await add(job_id, state)


async def open_bullmq(url, stack, client):
    import bullmq

    queue = bullmq.Queue("jobs", {"connection": url})
    stack.push_async_callback(queue.close)

    async def add(job_id, state):
        await queue.add("step", [job_id, state], {"removeOnComplete": True})

    async def step(job, token):
        await advance(client, *job.data, add)

    return add, lambda: bullmq.Worker("jobs", step, {"connection": url, "concurrency": AT_ONCE, "autorun": False}).run()


async def open_docket(url, stack, client):
    import docket

    queue = await stack.enter_async_context(docket.Docket(url=url))

    async def step(job_id, state):
        await advance(client, job_id, state, add)

    async def add(job_id, state):
        await queue.add(step)(job_id, state)

    async def work():
        async with docket.Worker(queue, concurrency=AT_ONCE) as worker:
            await worker.run_forever()

    queue.register(step)
    return add, work


OPENERS = {"bullmq": open_bullmq, "docket": open_docket}


async def serve(name, url):
    async with AsyncExitStack() as stack:
        _, work = await OPENERS[name](url, stack, redis.asyncio.from_url(url))
        Ledger().write("ready")
        await work()


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
