"""The names that a kind or a front end is built on, used as code outside Workyard would use them."""

import asyncio
from types import SimpleNamespace

import pytest
from langchain_core.messages import HumanMessage

from tests.harness.ledger import until
from tests.harness.model_server import call, calls
from tests.harness.stepped import RealYard
from tests.orchestrator.conftest import Count, add
from workyard import (
    AsyncGeneralManager,
    Conflict,
    FatalError,
    Finish,
    Goto,
    InvalidInput,
    NotFound,
    RecoverableError,
    StartRequest,
    TransientError,
    UnknownKind,
)


def test_a_phase_knows_its_kind_its_name_its_settings_and_its_job(workyard, define):
    def look(state, ctx):
        job = ctx.job()
        return Finish([ctx.kind, ctx.phase, ctx.headers, ctx.settings.max_retries, job.id, job.status, job.priority])

    result = workyard(define(add, look), max_retries=7).run("job", {}, priority="high")

    assert result.output == ["job", "look", {}, 7, result.id, "running", "high"]


def test_jobs_share_the_cache_until_a_value_expires(workyard, define):
    def remember(state, ctx):
        found = ctx.cache.get("greeting")
        if state.n:
            ctx.cache.set("greeting", "héllo", ttl=state.n / 1000)
        return Finish(found and found.decode())

    yard = workyard(define(remember))

    assert [yard.run("job", {"n": n}).output for n in (60_000, 0, 50)] == [None, "héllo", "héllo"]
    until(lambda: yard.run("job", {}).output is None, "the value to expire")
    assert "ttl" in yard.run("job", {"n": -1}).error.message


def test_scratch_keeps_a_page_for_each_step_and_each_job(workyard, define):
    def write(state, ctx):
        state.trail.append(str(ctx.scratch.write(bytes([state.n, 255, ctx.attempt]))))
        if ctx.attempt == 1:
            raise TransientError("The next attempt replaces this page.")
        state.n += 1
        return Goto("write") if len(state.trail) < 2 else None

    def read(state, ctx):
        pages = ctx.scratch.read([*map(int, state.trail), 999])
        return Finish([page and list(page) for page in pages + ctx.scratch.read([])])

    yard = workyard(define(write, read))
    jobs = [yard.manager.start("job", {"n": n}) for n in (0, 10)]

    assert [yard.finish(job.id).output for job in jobs] == [[[n, 255, 2], [n + 1, 255, 2], None] for n in (0, 10)]


def test_edited_args_are_those_of_the_latest_call_also_on_a_replay(workyard, app, define):
    @app.tool(confirm=lambda cents: cents > 100)
    def pay(cents: int) -> int:
        return cents

    def work(state, ctx):
        edits = [ctx.edited_args]
        for cents in (500, 600, 1):
            ctx.call_tool("pay", {"cents": cents})
            edits.append(ctx.edited_args)
        return Finish(edits)

    yard = workyard(define(work))
    job = yard.start("job", {})
    yard.answer(job.id, "approve", args={"cents": 200})
    yard.answer(job.id, "approve")

    assert yard.finish(job.id).output == [None, {"cents": 200}, None, None]


def test_a_phase_reads_its_error_log_and_knows_its_last_attempt(workyard, define):
    def work(state, ctx):
        if ctx.will_retry(error := TransientError("busy", code=f"BUSY_{ctx.attempt}")):
            raise error
        others = [ctx.will_retry(e) for e in (RecoverableError("odd"), FatalError("no"), ValueError())]
        return Finish([[record.error_code for record in ctx.errors()], others])

    assert workyard(define(work), max_retries=2).run("job", {}).output == [["BUSY_1", "BUSY_2"], [True, False, False]]


def test_a_phase_sees_the_apps_tools(workyard, app, define):
    @app.tool(capacity=2)
    def shout(text: str) -> str:
        """Say it loudly."""
        return text.upper()

    def look(state, ctx):
        return Finish({name: [t.description, t.capacity, t.params["required"]] for name, t in ctx.tools().items()})

    assert workyard(define(look)).run("job", {}).output == {"shout": ["Say it loudly.", 2, ["text"]]}


def test_a_kind_emits_events_of_its_own(workyard, define):
    def work(state, ctx):
        ctx.emit("report.drafted", {"words": 3})
        ctx.emit("report.sent")

    yard = workyard(define(work))
    events = yard.manager.events(yard.run("job", {}).id)

    own = [(event.type, event.data) for event in events if event.type.startswith("report.")]
    assert own == [("report.drafted", {"words": 3}), ("report.sent", {})]


@pytest.mark.parametrize("event_type", ["job.completed", "tool.finished", "log", "", "a.b c", "a.b\n", None])
def test_an_event_cannot_pass_for_the_engines_or_have_an_odd_type(workyard, define, event_type):
    def work(state, ctx):
        ctx.emit(event_type)

    yard = workyard(define(work))
    result = yard.run("job", {})

    assert "cannot be the type of an event" in result.error.message
    assert event_type not in [event.type for event in yard.manager.events(result.id)]


def test_a_models_limits_count_what_the_whole_job_has_used(workyard, define, model_server):
    def ask(state, ctx):
        unlimited = ctx.model.tokens_left
        ctx.model.limit(max_tokens=10_000, max_calls=2)
        ctx.model.complete("Hello")
        left.append((unlimited, ctx.model.tokens_left))
        return Goto("ask")

    left, model_server.default = [], "Hi."
    yard = workyard(define(ask), **model_server.settings)
    job = yard.manager.status(yard.run("job", {}).id)

    used = job.usage.input_tokens + job.usage.output_tokens
    assert (job.error.code, len(model_server.requests)) == ("MAX_MODEL_CALLS", 2)
    assert left == [(None, 10_000 - used // 2), (None, 10_000 - used)]


def test_chat_offers_tools_and_a_replay_gets_the_same_reply(workyard, define, model_server):
    def work(state, ctx):
        tool = {"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}
        reply = ctx.model.chat(SimpleNamespace(messages=[HumanMessage("Hello")], tools=[tool], schema=None))
        ctx.ask("Go on?")
        return Finish([[made["name"], made["args"]] for made in reply.tool_calls])

    model_server.script(calls(call("look", at="the sky")))
    yard = workyard(define(work), **model_server.settings)
    job = yard.answer(yard.start("job", {}).id, "reply", text="yes")

    assert yard.finish(job.id).output == [["look", {"at": "the sky"}]]
    assert [request.tools for request in model_server.requests] == [["look"]]


def test_submit_says_whether_the_job_is_new_and_can_insist_on_the_same_options(workyard, define):
    manager = workyard(define(add)).manager
    first, created = manager.submit(StartRequest("job", {"n": 1}, idempotency_key="key"))
    again, created_again = manager.submit(StartRequest("job", {"n": 1}, idempotency_key="key", priority="low"))

    assert (created, created_again, again.id) == (True, False, first.id)
    with pytest.raises(Conflict):
        manager.submit(StartRequest("job", {"n": 1}, idempotency_key="key", priority="low", same_options=True))


def test_resolve_takes_only_a_prefix_that_one_job_has(workyard, define):
    manager = workyard(define(add)).manager
    ids = [manager.start("job", {}).id for _ in range(17)]  # so two begin with the same hex digit
    initials = [job_id[0] for job_id in ids]

    assert manager.resolve(ids[0][:13].upper()) == ids[0]
    with pytest.raises(InvalidInput, match="several jobs"):
        manager.resolve(max(initials, key=initials.count))
    for prefix in ("*", "", "-"):
        with pytest.raises(NotFound):
            manager.resolve(prefix)


def test_the_manager_describes_a_kind_and_counts_its_jobs(workyard, app, define):
    app.workflow("other", state=Count).phase(add)
    yard = workyard(define(add), max_retries=7)
    yard.run("job", {})
    yard.manager.start("other", {})

    def counts(kind=None):
        return {status: count for status, count in yard.manager.counts(kind).items() if count}

    assert (counts(), counts("job"), counts("unknown")) == ({"completed": 1, "queued": 1}, {"completed": 1}, {})
    assert [phase.name for phase in yard.manager.kind("job").phases] == ["add"]
    assert yard.manager.settings.max_retries == 7
    with pytest.raises(UnknownKind):
        yard.manager.kind("unknown")


def test_the_async_manager_has_the_same_names(server, define):
    async def use():
        async with AsyncGeneralManager(server.url) as manager:
            job, created = await manager.submit(StartRequest("job", {}))
            assert (created, await manager.resolve(job.id[:8])) == (True, job.id)
            assert ((await manager.kind("job")).name, (await manager.counts("job"))["queued"]) == ("job", 1)
            assert manager.settings.redis_url == server.url

    with RealYard(define(add), server):
        asyncio.run(use())
