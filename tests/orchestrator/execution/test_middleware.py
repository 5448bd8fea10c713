import asyncio
import json
import os
import signal
from contextlib import suppress
from contextvars import ContextVar

import httpx2
import pytest

from tests.harness.api import serve
from tests.harness.stepped import RealYard
from tests.orchestrator.conftest import Count, add, double
from workyard import (
    App,
    AsyncGeneralManager,
    DefinitionError,
    FatalError,
    Finish,
    GeneralManager,
    InvalidInput,
    LimitExceeded,
    Middleware,
    StartRequest,
    ToolContext,
    TransientError,
)


class Recorder(Middleware):
    def __init__(self, name="", seen=None):
        self.name, self.seen = name, [] if seen is None else seen

    def record(self, what):
        self.seen.append(f"{self.name}>{what}")
        try:
            yield
        finally:
            self.seen.append(f"{self.name}<{what}")

    def around_start(self, request):
        return self.record(f"start {request.kind}")

    def around_step(self, ctx):
        return self.record(f"step {ctx.phase}")

    def around_call(self, ctx, tool, args):
        return self.record(f"call {tool} {args}")


class Stamp(Middleware):
    def __init__(self, headers):
        self.headers = headers

    def around_start(self, request):
        request.headers.update(self.headers)
        yield


class Swallow(Middleware):
    def around_start(self, *_):
        with suppress(BaseException):
            yield

    around_step = around_call = around_start


def show_headers(state, ctx):
    return Finish(ctx.headers)


def test_the_first_middleware_is_the_outermost_around_a_start_a_step_and_a_call(workyard, app, define):
    @app.tool
    def echo(n: int) -> int:
        seen.append("the tool")
        return n

    def work(state, ctx):
        state.n = ctx.call_tool("echo", {"n": 7})

    seen = []
    app.use(Recorder("a", seen))
    app.use(Recorder("b", seen))

    assert workyard(define(work)).run("job", {}).output["n"] == 7
    assert seen == [
        *("a>start job", "b>start job", "b<start job", "a<start job"),
        *("a>step work", "b>step work"),
        *("a>call echo {'n': 7}", "b>call echo {'n': 7}", "the tool", "b<call echo {'n': 7}", "a<call echo {'n': 7}"),
        *("b<step work", "a<step work"),
    ]


def test_a_replay_wraps_the_step_again_but_not_its_finished_call_or_its_childs_start(workyard, app, define):
    @app.tool
    def ping() -> None: ...

    def work(state, ctx):
        ctx.call_tool("ping")
        ctx.start("child", {})
        ctx.ask("Go on?")

    app.workflow("child", state=Count).phase(add)
    app.use(recorder := Recorder())
    yard = workyard(define(work))

    assert yard.answer(yard.start("job", {}).id, "reply", text="yes").status == "completed"
    assert [recorder.seen.count(what) for what in (">step work", "<step work")] == [2, 2]
    assert [recorder.seen.count(what) for what in (">call ping {}", ">start child")] == [1, 1]


def test_a_call_that_is_cached_or_not_yet_approved_is_not_wrapped(workyard, app, define):
    @app.tool(confirm=True, cache_ttl=60)
    def echo(n: int) -> int:
        return n

    def work(state, ctx):
        ctx.call_tool("echo", {"n": 1})

    app.use(recorder := Recorder())
    yard = workyard(define(work))
    for _ in range(2):
        assert yard.answer(yard.start("job", {}).id, "approve", args={"n": 2}).status == "completed"

    assert [what for what in recorder.seen if what.startswith(">call")] == [">call echo {'n': 2}"]


def test_headers_reach_tools_and_descendants_and_a_childs_own_do_not_reach_its_parent(workyard, app, define):
    class Depth(Middleware):
        def around_start(self, request):
            request.headers["path"] = request.headers.get("path", "") + "/"
            yield

    @app.tool
    def read(ctx: ToolContext) -> dict[str, str]:
        return ctx.headers

    def work(state, ctx):
        below = ctx.wait([ctx.start("job", {"n": state.n + 1})])[0].output if state.n < 2 else []
        assert ctx.call_tool("read") == ctx.headers
        return Finish([ctx.headers, *below])

    app.use(Depth())
    yard = workyard(define(work))
    job, _ = yard.manager.submit(StartRequest("job", {}, headers={"user": "에이다"}))

    assert yard.finish(job.id).output == [{"user": "에이다", "path": path} for path in ("/", "//", "///")]


def test_headers_last_through_a_park_a_backoff_a_cancel_and_a_retry_from_the_start(workyard, app, define):
    def work(state, ctx):
        seen.append(ctx.headers.copy())
        ctx.headers.clear()
        if len(seen) == 1:
            raise TransientError("busy")
        ctx.ask("Go on?")

    seen = []
    app.use(Stamp({"trace": "t1"}))
    yard = workyard(define(add, work))
    job = yard.start("job", {})
    yard.advance(60)
    yard.manager.cancel(job.id)
    yard.manager.retry(job.id, after_step=0)
    yard.work()

    assert yard.answer(job.id, "reply", text="yes").status == "completed"
    assert seen == [{"trace": "t1"}] * 4


crashing_app = App(builtins=[])
crashing_app.use(Stamp({"trace": "t1"}))


@crashing_app.workflow("crash", state=Count).phase
def crash_once(state, ctx):
    if ctx.attempt == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    return Finish([ctx.attempt, ctx.headers])


@pytest.mark.slow
def test_the_command_line_and_http_use_the_apps_middleware_and_headers_outlive_a_crash(fleet):
    running = fleet(f"{__name__}:crashing_app")
    running.worker()
    with httpx2.Client(base_url=serve(running).url, trust_env=False) as api:
        posted = api.post("/v1/jobs", json={"kind": "crash", "input": {}}).json()
    ran = json.loads(running.cli("run", "crash", "--input", "{}", "--json").stdout)

    assert ran["output"] == running.manager.result(posted["id"]).output == [2, {"trace": "t1"}]


def test_a_repeated_idempotency_key_keeps_the_first_headers(workyard, define):
    yard = workyard(define(show_headers))
    first, second = (yard.manager.submit(StartRequest("job", {}, "key", headers={"try": n}))[0] for n in "12")

    assert (second.id, yard.finish(first.id).output) == (first.id, {"try": "1"})


def test_both_managers_wrap_their_starts_and_see_the_callers_context(server, define):
    user = ContextVar("user")

    class User(Middleware):
        def around_start(self, request):
            request.headers["user"] = user.get()
            yield

    async def start():
        user.set("grace")
        async with AsyncGeneralManager(server.url, middleware=[User()]) as manager:
            return await manager.start("job", {})

    with RealYard(define(show_headers), server) as yard, GeneralManager(server.url, middleware=[User()]) as manager:
        user.set("ada")
        jobs = [manager.start("job", {}), asyncio.run(start())]

        assert [yard.finish(job.id).output for job in jobs] == [{"user": "ada"}, {"user": "grace"}]


@pytest.mark.parametrize("timeout", [None, 30])
@pytest.mark.parametrize("tool", ["plain", "awaited"])
@pytest.mark.parametrize("phase_is_async", [False, True])
def test_what_a_hook_sets_is_seen_by_plain_and_async_code(workyard, app, define, phase_is_async, tool, timeout):
    where = ContextVar("where", default="")

    class Scope(Middleware):
        def around_step(self, *_):
            token = where.set(where.get() + "/")
            yield
            where.reset(token)

        around_call = around_step

    @app.tool(timeout=timeout)
    def plain() -> str:
        return where.get()

    @app.tool(timeout=timeout)
    async def awaited() -> str:
        await asyncio.sleep(0)
        return where.get()

    def work(state, ctx):
        state.trail = [where.get(), ctx.call_tool(tool), where.get()]

    async def work_async(state, ctx):
        await asyncio.sleep(0)
        work(state, ctx)

    app.use(Scope())

    assert workyard(define(work_async if phase_is_async else work)).run("job", {}).output["trail"] == ["/", "//", "/"]


def test_middleware_cannot_swallow_a_phases_error(workyard, app, define):
    def half_done(state, ctx):
        state.n = 99
        raise FatalError("Broken.", code="BROKEN")

    app.use(Swallow())
    yard = workyard(define(half_done))
    result = yard.run("job", {})

    assert (result.status, result.error.code) == ("failed", "BROKEN")
    assert [checkpoint.step for checkpoint in yard.manager.checkpoints(result.id)] == [0]


def test_middleware_cannot_swallow_a_refused_start_a_park_or_a_tools_error(workyard, app, define):
    @app.tool(confirm=True)
    def broken() -> None:
        raise ValueError("no paper")

    def work(state, ctx):
        ctx.call_tool("broken")

    app.use(Swallow())
    yard = workyard(define(work))

    with pytest.raises(InvalidInput):
        yard.start("job", {"n": "many"})
    assert (job := yard.start("job", {})).status == "waiting_confirm"
    assert yard.answer(job.id, "approve").error.code == "TOOL_FAILED"


def test_middleware_may_turn_an_error_into_one_that_is_retried(workyard, app, define):
    class Classify(Middleware):
        def around_step(self, ctx):
            try:
                yield
            except KeyError as error:
                raise TransientError("Not there yet.") from error

    def flaky(state, ctx):
        state.n = {2: 42}[ctx.attempt]

    app.use(Classify())

    assert workyard(define(flaky)).run("job", {}).output["n"] == 42


def test_an_error_before_the_yield_stops_a_start(workyard, app, define):
    class Refuse(Middleware):
        def around_start(self, request):
            raise InvalidInput("Not today.")
            yield

    app.use(Refuse())
    yard = workyard(define(add))

    with pytest.raises(InvalidInput, match="Not today"):
        yard.start("job", {})
    assert yard.manager.list().items == []


def test_an_error_after_the_yield_stops_the_step_from_committing(workyard, app, define):
    class Veto(Middleware):
        def around_step(self, ctx):
            yield
            if ctx.phase == "double":
                raise FatalError("Vetoed.", code="VETOED")

    app.use(Veto())
    yard = workyard(define(add, double))
    result = yard.run("job", {})

    assert (result.error.code, yard.manager.checkpoints(result.id)[-1].state["n"]) == ("VETOED", 1)


@pytest.mark.parametrize(
    ("headers", "error", "message"),
    [
        ({"n": 1}, InvalidInput, "header 'n'"),
        ({1: "n"}, InvalidInput, "header 1"),
        ({"n": None}, InvalidInput, "header 'n'"),
        ({"n": "\ud800"}, InvalidInput, "header"),
        ({"n": "é" * 4096}, LimitExceeded, "8,192"),
    ],
)
def test_bad_headers_are_refused_and_no_job_is_stored(workyard, app, define, headers, error, message):
    app.use(Stamp(headers))
    yard = workyard(define(add))

    with pytest.raises(error, match=message):
        yard.start("job", {})
    assert yard.manager.list().items == []


@pytest.mark.parametrize("wrong", [Recorder, print, None])
def test_only_an_instance_of_middleware_is_accepted(app, wrong):
    with pytest.raises(DefinitionError, match="instance of a subclass"):
        app.use(wrong)
    with pytest.raises(DefinitionError, match="instance of a subclass"):
        GeneralManager(middleware=[wrong])


def test_a_hook_that_is_no_generator_fails_the_job_with_its_class_named(workyard, app, define):
    class Forgetful(Middleware):
        def around_step(self, ctx): ...

    app.use(Forgetful())
    result = workyard(define(add)).run("job", {})

    assert result.status == "failed"
    assert "Forgetful must be a plain generator" in result.error.message
