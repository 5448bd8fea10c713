"""Each kind of recorded call, sync and async, with a crash, a cancel and a retry, or a deploy before each write."""

from collections import Counter
from types import SimpleNamespace

import pytest
from pydantic import BaseModel

from tests.harness.midway import FLAVORS, at_each_write, define, deploy, new_app
from tests.harness.stepped import RealYard
from workyard import Retry, WaitTimeout
from workyard.store.scripts import workers


class Payment(BaseModel):
    id: str


class Declined(Exception):
    pass


def world(effects):
    """Its tools drop a repeated key, as a provider would, so each effect counts calls and not attempts."""
    app, keys = new_app(), Counter()

    def effect(what, ctx):
        keys[ctx.idempotency_key] += 1
        if keys[ctx.idempotency_key] == 1:
            effects.append(what)

    @app.tool(idempotent=True)
    def act(what: str, ctx) -> Payment:
        effect(what, ctx)
        return Payment(id=what)

    @app.tool(idempotent=True, undo=lambda what, result, ctx: effect(f"un-{result.id}", ctx))
    async def undoable(what: str, ctx) -> Payment:
        effect(what, ctx)
        return Payment(id=what)

    @app.tool(idempotent=True, retry=Retry(6, never=Declined))
    def flaky(ctx) -> None:
        effect("flaky", ctx)
        raise ValueError if keys[ctx.idempotency_key] < 3 else Declined

    @app.function()
    def child(n: int, ctx):
        ctx.sleep(10 * n)
        return ctx.call(act, f"child {n}").id

    return app, SimpleNamespace(act=act, undoable=undoable, flaky=flaky, child=child)


async def calls(c, ctx, t):
    before = await c.now()
    paid = [(await c.call(t.act, "a")).id for _ in range(2)]
    await c.sleep(3600)
    ctx.progress(1, 2)
    return [*paid, await c.once(divmod, 7, 2) == (3, 1), (await c.now() - before).total_seconds() >= 3600]


async def signals(c, ctx, t):
    got = [await c.receive("word"), await c.receive("word", timeout=0)]
    for timeout in (0, 60):
        try:
            got.append(await c.receive("word", timeout))
        except WaitTimeout:
            got.append("none")
    return got


async def retries(c, ctx, t):
    try:
        await c.call(t.flaky)
    except Declined:
        await c.sleep(1)
        return (await c.call(t.act, "handled")).id


async def children(c, ctx, t):
    mapped = await c.map(t.child, [{"n": 2}, {"n": 1}], concurrency=1)
    ids = [await c.start(t.child, {"n": n}, on_parent_end="cancel") for n in (9000, 3)]
    return [result.output for result in (*mapped, *await c.wait(ids, count=1))]


async def saga(c, ctx, t):
    await c.call(t.undoable, "a")
    await c.compensate(t.act, {"what": "b"})
    await c.sleep(5)
    await c.call(t.undoable, "c")
    raise Declined


CASES = [
    (calls, ["a", "a", True, True], ["a", "a"]),
    (signals, [1, 2, "none", "none"], []),
    (retries, "handled", ["flaky", "handled"]),
    (children, ["child 2", "child 1", "child 3"], ["child 2", "child 1", "child 3"]),
    (saga, None, ["a", "c", "un-c", "b", "un-a"]),
]


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["crash", "cancel and retry", "deploy"])
@pytest.mark.parametrize("flavor", FLAVORS)
@pytest.mark.parametrize(("body", "output", "expected"), CASES, ids=[case[0].__name__ for case in CASES])
def test_a_fault_at_any_point_changes_neither_the_result_nor_the_effects(server, body, output, expected, flavor, fault):
    effects = []
    app, tools = world(effects)

    async def job(c, ctx):
        return await body(c, ctx, tools)

    define(app, flavor, job)
    first = app.workflows.pop("job")
    second = define(app, flavor, job, version=2, migrate={1: dict}).workflows["job"]

    def start():
        effects.clear()
        if app.workflows["job"] is not first:
            app.workflows["job"] = first
            deploy(yard, app)
        job_id = yard.manager.start("job").id
        for word in (1, 2):
            yard.manager.send(job_id, "word", word)
        return job_id

    def strike(job_id, token):
        if fault == "cancel and retry":
            yard.manager.cancel(job_id, compensate=False)
        else:
            workers.abandon(yard._store, steps=[{"job": job_id, "token": token}], leases=[], reason="crash")

    app.workflows["job"] = first
    with RealYard(app, server) as yard:
        # The two flavors make the same writes, so they take every second one each.
        for job_id in at_each_write(yard, start, strike, 1 + FLAVORS.index(flavor), 2):
            if fault == "deploy":
                app.workflows["job"] = second
                deploy(yard, app)
            elif fault == "cancel and retry":
                if "job.compensating" in [event.type for event in yard.manager.events(job_id)]:
                    break  # from here on a cancel cuts the compensations short, as it was told to
                assert yard.finish(job_id).status == "canceled"
                yard.manager.retry(job_id)
            result = yard.finish(job_id)
            assert (result.output, effects) == (output, expected), result.error
            assert (result.error and result.error.message) == (None if output else "Declined")
            assert all(child.final for child in yard.manager.list(parent_id=job_id).items)
