"""A phase that runs again gets each call's own result, or stops with the cause."""

import asyncio
import itertools
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import MappingProxyType

import pytest

from workyard import Finish, ToolError, TransientError
from workyard.orchestrator.execution.step import Step
from workyard.store.scripts import steps

RECEIPTS = {"alice": "receipt of alice", "bob": "receipt of bob"}


@pytest.fixture
def charged(app):
    charged = []

    @app.tool
    def charge(user: str, at: int = 0) -> str:
        charged.append(user)
        return f"receipt of {user}"

    @app.tool
    def broken() -> None:
        raise ValueError("Broken.")

    return charged


@pytest.fixture
def run(workyard, define, charged):
    """Run a phase to the job's end, saying yes to each question."""

    def run(phase, **options):
        run.yard = yard = workyard(define(phase, **options))
        job = yard.start("job")
        while job.question:
            job = yard.answer(job.id, "reply", text="yes")
        return yard.finish(job.id)

    return run


def orders():
    """Alice is first in the first run, and Bob in every later one."""
    return itertools.chain([["alice", "bob"]], itertools.repeat(["bob", "alice"])).__next__


def in_thread(function, *args, **kwargs):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *args, **kwargs).result()


def directly(function, *args, **kwargs):
    return function(*args, **kwargs)


@pytest.mark.parametrize("mapping", [dict, MappingProxyType])
@pytest.mark.parametrize("through", [directly, in_thread])
def test_calls_in_another_order_each_get_their_own_result(run, charged, through, mapping):
    order = orders()

    def work(state, ctx):
        receipts = {user: through(ctx.call_tool, "charge", mapping({"user": user})) for user in order()}
        ctx.ask("Send them?")
        return Finish(receipts)

    result = run(work, replay="strict")
    assert (result.output, result.notes, charged) == (RECEIPTS, [], ["alice", "bob"])


@pytest.mark.parametrize("awaited", [False, True])
def test_two_calls_in_one_gather_each_get_their_own_result_though_a_park_comes_between(run, charged, awaited):
    order = orders()

    async def work(state, ctx):
        async def one(user):
            call = (ctx.aio if awaited else ctx).call_tool("charge", {"user": user})
            receipt = await call if awaited else call
            await ctx.aio.ask(f"Send {receipt}?")
            return user, receipt

        return Finish(dict(await asyncio.gather(*map(one, order()))))

    assert (run(work).output, sorted(charged)) == (RECEIPTS, ["alice", "bob"])


class Customer:
    def __init__(self, name):
        self.name = name

    def receipt(self):
        return f"receipt of {self.name}"


@pytest.mark.parametrize(
    "arguments",
    [
        lambda user: (lambda: f"receipt of {user}",),
        lambda user: (lambda name=user: f"receipt of {name}",),
        lambda user: (partial("receipt of {}".format, user),),
        lambda user: (Customer(user).receipt,),
        lambda user: (Customer.receipt, Customer(user)),
    ],
    ids=["closure", "default", "partial", "method", "object"],
)
def test_functions_are_told_apart_by_what_they_bring_along(run, arguments):
    order = orders()

    def work(state, ctx):
        receipts = {user: in_thread(ctx.once, *arguments(user)) for user in order()}
        ctx.ask("Send them?")
        return Finish(receipts)

    assert run(work).output == RECEIPTS


@pytest.mark.slow
def test_a_map_whose_inputs_come_in_another_order_returns_each_its_own_result(run, app):
    numbers, runs = [*range(101), 7], itertools.count()

    @app.function
    def negate(n: int) -> int:
        return -n

    def work(state, ctx):
        order = numbers[:: -1 if next(runs) else 1]
        return Finish([n + r.output for n, r in zip(order, ctx.map("negate", [{"n": n} for n in order]), strict=True)])

    result = run(work)
    assert result.output == [0] * 102
    assert len(run.yard.manager.list(parent_id=result.id, limit=200).items) == 102


def stamped(through=directly, **options):
    clock = itertools.count()

    def work(state, ctx):
        receipt = through(ctx.call_tool, "charge", {"user": "alice", "at": next(clock)}, **options)
        return Finish([receipt, ctx.ask("One?"), ctx.ask("Two?")][0])

    return work


def test_a_call_with_a_new_timestamp_keeps_its_result_and_says_so_once(run, charged):
    result = run(stamped())
    assert (result.output, charged, len(result.notes)) == ("receipt of alice", ["alice"], 1)
    (event,) = [event for event in run.yard.manager.events(result.id) if event.type == "replay.mismatch"]
    assert (event.data["recorded"], event.data["given"]) == ('{"at":0,"user":"alice"}', '{"at":1,"user":"alice"}')


def test_strict_replay_shows_both_sets_of_arguments(run, charged):
    error = run(stamped(), replay="strict").error
    assert (error.code, charged) == ("NONDETERMINISTIC_PHASE", ["alice"])
    assert '"at":0' in error.message
    assert '"at":1' in error.message


@pytest.mark.parametrize("through", [directly, in_thread])
def test_a_key_finds_a_call_whatever_its_arguments(run, charged, through):
    result = run(stamped(through, key="alice"), replay="strict")
    assert (result.output, result.notes, charged) == ("receipt of alice", [], ["alice"])


def test_keys_find_questions_and_children(run, app):
    clock = itertools.count()

    @app.function
    def echo(n: int) -> int:
        return n

    def work(state, ctx):
        child = in_thread(ctx.start, "echo", {"n": next(clock)}, key="child")
        return Finish([in_thread(ctx.ask, f"At {next(clock)}?", key="question"), ctx.wait([child])[0].output])

    assert run(work).output == ["yes", 0]


def test_a_keyed_call_does_not_disturb_a_like_one_without_a_key(run, charged):
    def work(state, ctx):
        ctx.call_tool("charge", {"user": "alice"}, key="first")
        in_thread(ctx.call_tool, "charge", {"user": "alice"})
        ctx.ask("Done?")

    assert (run(work).status, charged) == ("completed", ["alice", "alice"])


def test_a_recorded_call_can_be_given_a_key(run, charged):
    keys = itertools.chain([None], itertools.repeat("alice"))

    def work(state, ctx):
        ctx.call_tool("charge", {"user": "alice"}, key=next(keys))
        ctx.ask("One?")
        ctx.ask("Two?")

    assert (run(work).status, charged) == ("completed", ["alice"])


@pytest.mark.parametrize("stamps", [[0, 1, 2], [0, 1, 1]])
def test_a_threads_call_that_ran_twice_stops_the_job_until_it_is_retried(run, stamps):
    stamps = [*stamps, 3]

    def work(state, ctx):
        in_thread(ctx.call_tool, "charge", {"user": "alice", "at": stamps.pop(0)})
        ctx.ask("One?")
        ctx.ask("Two?")

    result = run(work)
    assert "may have run twice" in result.error.message
    assert run.yard.finish(run.yard.manager.retry(result.id).id).status == "completed"


@pytest.mark.parametrize("in_handler", [False, True])
@pytest.mark.parametrize("clock", [itertools.repeat(0), itertools.count()], ids=["same", "stamped"])
def test_an_entrys_real_owner_stops_the_job_and_a_retry_charges_nobody_twice(run, charged, clock, in_handler):
    order, mended = orders(), []

    def charge_all(ctx):
        receipts = {}
        for user in mended or order():
            receipts[user] = ctx.call_tool("charge", {"user": user, "at": next(clock)})
            ctx.ask("Go on?")
        return Finish(receipts)

    def work(state, ctx):
        try:
            return ctx.call_tool("broken") if in_handler else charge_all(ctx)
        except ToolError:
            return charge_all(ctx)

    result = run(work)
    assert (result.status, result.error.code, charged) == ("failed", "NONDETERMINISTIC_PHASE", ["alice"])
    mended += ["alice", "bob"]
    run.yard.manager.retry(result.id)
    run.yard.work()
    run.yard.answer(result.id, "reply", text="yes")
    assert (run.yard.finish(result.id).output, charged) == (RECEIPTS, ["alice", "bob"])


def test_a_coarse_clock_that_matches_a_later_call_does_not_swap_results(run, app):
    clock = itertools.chain([10], itertools.repeat(11))
    app.tool(name="number")(lambda at: at)

    def work(state, ctx):
        return Finish([ctx.call_tool("number", {"at": next(clock)}) for _ in range(2)] + [ctx.ask("Done?")])

    assert run(work).error.code == "NONDETERMINISTIC_PHASE"


def test_a_handler_whose_text_changes_and_comes_back_sends_once(run, charged):
    errors = ["timeout", "refused", "timeout"]

    def work(state, ctx):
        try:
            if errors:
                raise TransientError(errors.pop())
        except TransientError as error:
            ctx.call_tool("charge", {"user": str(error)})
            raise

    assert (run(work).status, len(charged)) == ("completed", 1)


def test_a_finally_runs_once_after_a_failure_and_once_after_success(run, charged):
    def work(state, ctx):
        try:
            if ctx.attempt < 3:
                raise TransientError("Busy.")
        finally:
            ctx.call_tool("charge", {"user": "alice"})

    assert (run(work).status, charged) == ("completed", ["alice", "alice"])


def test_sleeps_of_other_lengths_are_each_slept_once(run):
    lengths = itertools.cycle([30, 10, 20, 10, 10, 30, 20])

    def work(state, ctx):
        for _ in range(4):
            ctx.sleep(next(lengths))

    result = run(work, replay="strict")
    assert (result.status, result.notes) == ("completed", [])
    assert sum(event.type == "job.waiting" for event in run.yard.manager.events(result.id)) == 4


def test_a_journal_past_its_limit_fails_the_job_with_the_setting(workyard, define, charged):
    def work(state, ctx):
        for n in range(100):
            ctx.call_tool("charge", {"user": f"{n:0200}"})

    error = workyard(define(work), max_journal_bytes=5000).run("job").error
    assert (error.code, "WORKYARD_MAX_JOURNAL_BYTES" in error.message) == ("JOURNAL_FULL", True)
    assert 3 < len(charged) < 12


def test_a_replay_reads_only_what_is_new_and_a_page_at_a_time(run, app, monkeypatch):
    pages, read = [], steps.read_journal

    def measured(*args, **kwargs):
        page = read(*args, **kwargs)
        pages.append(sum(map(len, page.get("raw", ()))))
        return page

    def work(state, ctx):
        assert {len(ctx.call_tool("blob", {"n": n})) for n in range(10)} == {400_000}
        for _ in range(5):
            ctx.ask("More?")

    monkeypatch.setattr(steps, "read_journal", measured)
    app.tool(name="blob")(lambda n: "x" * 400_000)
    assert run(work).status == "completed"
    assert max(pages) < 1_500_000
    assert 4_000_000 < sum(pages) < 4_100_000


def test_a_request_that_arrives_late_does_not_undo_a_later_write(run, charged, monkeypatch):
    sent, run_script = [], Step.run

    def work(state, ctx):
        ctx.call_tool("charge", {"user": "alice"})
        while sent:  # the call's first request, again
            step, sequence, script, arguments = sent.pop()
            fence = {"job": step.job_id, "token": step.token, "step": step.number, "sequence": sequence}
            assert step.store.run(script, **arguments | fence) == "stopped"
        ctx.ask("Done?")

    def recording(step, script, /, **arguments):
        reply = run_script(step, script, **arguments)
        if script.endswith("begin_call"):
            sent.append((step, step._writes, script, arguments))
        return reply

    monkeypatch.setattr(Step, "run", recording)
    assert (run(work).status, charged, sent) == ("completed", ["alice"], [])
