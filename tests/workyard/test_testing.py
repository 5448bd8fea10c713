"""What `workyard.testing` gives a user's tests."""

import asyncio
import random
import uuid
from datetime import UTC, datetime, timedelta

import pytest

from workyard import (
    App,
    AsyncGeneralManager,
    GeneralManager,
    InvalidInput,
    RedisUnavailable,
    ResultTimeout,
    Retry,
    ToolError,
)
from workyard.testing import Yard

IMPORTED, IMPORTED_ASYNC = GeneralManager(), AsyncGeneralManager()
app = App(builtins=["tool"])


@app.tool(retry=Retry(2), undo=lambda n: 1 / 0)
def double(n: int) -> int:
    return 2 * n


@app.function()
def doubling(n: int, ctx, fail: bool = False):
    result = ctx.call(double, n)
    assert not fail
    return result


@app.function()
def napping(ctx):
    ctx.sleep(86400)
    return ctx.now()


@app.function()
def listening(ctx):
    return ctx.receive("word")


@app.function()
def parent(ctx):
    return ctx.map(listening, [{}])


@pytest.mark.parametrize("year", [1999, 2090])
def test_the_clock_starts_where_it_is_told_to(workyard, year):
    yard = workyard(app, now=(start := datetime(year, 1, 1, tzinfo=UTC)))
    woke = datetime.fromisoformat(yard.run(napping).output)
    assert start + timedelta(days=1) <= woke <= yard.now < start + timedelta(days=1, minutes=1)
    with pytest.raises(InvalidInput, match="time zone"):
        workyard(app, now=start.replace(tzinfo=None))


@pytest.mark.parametrize("kind", [listening, parent])
def test_finish_names_the_signal_that_will_never_come(workyard, kind):
    with pytest.raises(ResultTimeout, match=r'signal "word" with no timeout. Send it with `yard\.send`'):
        workyard(app).run(kind)


def test_a_fake_keeps_the_tools_rules_and_stays_in_its_yard(workyard):
    yard, answers, undone = workyard(app), iter([ValueError, 7, "no number", 8]), []

    async def fake(n, ctx):
        assert ctx.job_id
        if (answer := next(answers)) is ValueError:
            raise ValueError
        return answer

    yard.fake_tool("double", fake, undo=lambda result: undone.append(result))
    assert yard.run(doubling, {"n": 1}).output == 7
    assert yard.run("tool", {"tool": "double", "args": {"n": 1}}).error.code == "INVALID_RESULT"
    assert (yard.run(doubling, {"n": 1, "fail": True}).error.code, undone) == ("UNEXPECTED_ERROR", [8])
    assert workyard(app).run(doubling, {"n": 1}).output == 2
    with pytest.raises(ToolError, match="no tool 'duoble'"):
        yard.fake_tool("duoble", fake)


def test_crash_everywhere_reruns_a_job_after_each_call_and_repeats_no_tool(workyard):
    own, trail = App(builtins=[]), []
    own.tool(name="mark")(lambda: trail.append("T"))

    @own.function()
    async def sound(ctx):
        trail.append(" ")
        await ctx.aio.call_tool("mark")
        trail.append("a")
        token = await ctx.aio.once(uuid.uuid4)
        trail.append("b")
        return [token, await ctx.aio.now()]

    yard = workyard(own)
    result = yard.run(sound, crash_everywhere=True)
    assert (result.status, "".join(trail), yard.manager.errors(result.id)) == ("completed", " Tab  a ab ab", [])


@pytest.mark.parametrize(
    "body",
    [
        lambda ctx, seen: random.random(),
        lambda ctx, seen: ctx.once(abs, random.random()) > 2,
        lambda ctx, seen: "duplicate" if seen else seen.append(ctx.now()),
    ],
    ids=["a random result", "a random argument", "outside state"],
)
def test_crash_everywhere_fails_a_job_that_ends_differently(workyard, body):
    own, seen = App(builtins=[]), []
    own.function(name="unsound")(lambda ctx: body(ctx, seen))
    with pytest.raises(AssertionError, match="ends differently after a crash"):
        workyard(own, crash_everywhere=True).run("unsound")


def test_a_bare_manager_reaches_the_open_yard_and_no_other(tmp_path):
    async def start_and_wait(manager):
        return await manager.result((await manager.start(doubling, {"n": 2})).id)

    for _ in range(2):
        with Yard(app) as yard:
            with GeneralManager() as made_here:
                for manager in (IMPORTED, made_here):
                    assert manager.result(manager.start(doubling, {"n": 1}).id).output == 2
            for manager in (IMPORTED_ASYNC, AsyncGeneralManager()):
                assert asyncio.run(start_and_wait(manager)).output == 4
            assert yard.manager.counts()["completed"] == 4
            with GeneralManager(f"unix://{tmp_path}/absent") as elsewhere, pytest.raises(RedisUnavailable):
                elsewhere.counts()
    assert IMPORTED._store is not yard._store
