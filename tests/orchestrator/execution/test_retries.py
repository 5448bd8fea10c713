"""`Retry` for a tool, a phase, a function and a workflow."""

import pytest
from pydantic import BaseModel

from tests.harness.midway import FLAVORS, define, new_app
from workyard import DefinitionError, FatalError, Retry, TransientError


class Empty(BaseModel):
    pass


def raising(error, runs):
    def function(state=None, ctx=None):
        runs.append(1)
        raise error

    return function


@pytest.mark.parametrize("level", ["tool", "phase", "function", "workflow"])
@pytest.mark.parametrize(
    ("policy", "error", "attempts"),
    [
        (Retry(5), ValueError(), 5),
        (Retry(5, never=[LookupError]), KeyError(), 1),
        (Retry(5, on=KeyError), ValueError(), 1),
        (Retry(5), FatalError("No"), 1),
        (Retry(2), TransientError("503"), 2),
        (Retry(2, on=KeyError), TransientError("503"), 4),
        (None, ValueError(), 1),
        (None, TransientError("503"), 4),
    ],
)
def test_a_policy_gives_the_errors_that_it_names_its_attempts(workyard, level, policy, error, attempts):
    app, runs = new_app(), []
    function = raising(error, runs)
    if level == "tool":
        app.tool(name="failing", retry=policy)(function)
        app.function(name="job")(lambda ctx: ctx.call(function))
    elif level == "function":
        app.function(name="job", retry=policy)(function)
    else:
        workflow = app.workflow("job", state=Empty, retry=policy if level == "workflow" else None)
        workflow.phase(retry=policy if level == "phase" else None)(function)
    assert (workyard(app).run("job").status, len(runs)) == ("failed", attempts)


@pytest.mark.parametrize("flavor", FLAVORS)
@pytest.mark.parametrize("policy", [None, Retry(5), Retry(5, on=KeyError)])
def test_a_functions_except_does_not_see_an_error_that_is_retried(workyard, flavor, policy):
    app, done = new_app(), []

    @app.tool()
    def act(what: str):
        done.append(what)
        if done == ["reserve", "ship"]:
            raise TransientError("503")

    async def job(c, ctx):
        await c.call(act, "reserve")
        try:
            await c.call(act, "ship")
        except Exception:
            await c.call(act, "release")
            raise

    assert workyard(define(app, flavor, job, retry=policy)).run("job").status == "completed"
    assert done == ["reserve", "ship", "ship"]


def test_a_tools_attempts_are_counted_per_call_and_back_off(workyard):
    app, times = new_app(), []

    @app.tool(retry=Retry(3, backoff=100, max_backoff=170))
    def flaky(n: int):
        times.append(yard.now)
        assert len(times) % 3 == 0

    app.function(name="job")(lambda ctx: [ctx.call(flaky, n) for n in range(3)])
    yard = workyard(app)
    assert yard.run("job").status == "completed"
    assert 100 <= (times[1] - times[0]).total_seconds() < 160 < (times[2] - times[1]).total_seconds() < 180


@pytest.mark.parametrize("options", [{"attempts": 0}, {"backoff": -1}, {"on": "KeyError"}, {"never": [KeyError()]}])
def test_a_bad_policy_is_refused(options):
    with pytest.raises(DefinitionError):
        Retry(**options)


@pytest.mark.parametrize("form", ["sync", "async"])
@pytest.mark.parametrize(("propagates", "status"), [(True, "failed"), (False, "completed")])
def test_a_function_is_not_retried_on_top_of_what_its_except_has_undone(workyard, app, form, propagates, status):
    made, runs = [], []
    act = app.tool(name="act")(lambda what: made.append(what))

    def trouble():
        runs.append(1)
        if len(runs) <= 2:
            raise ConnectionError("503")

    def order(ctx):
        ctx.call(act, "reserve")
        try:
            trouble()
        except ConnectionError:
            ctx.call(act, "release")
            if propagates:
                raise
        trouble()

    async def order_async(ctx):
        await ctx.aio.call(act, "reserve")
        try:
            trouble()
        except ConnectionError:
            await ctx.aio.call(act, "release")
            if propagates:
                raise
        trouble()

    app.function(name="order", retry=Retry(5))(order if form == "sync" else order_async)
    result = workyard(app).run("order")
    assert (result.status, made) == (status, ["reserve", "release"])
    assert any("tool act" in note for note in result.notes) == propagates
