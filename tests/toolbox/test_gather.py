"""`ctx.gather`."""

import threading

from tests.toolbox.bench import Blank, raising
from workyard import Finish, ToolError, TransientError


def each(tool, tags):
    return [(tool, {"tag": tag}) for tag in tags]


def meeting(parties):
    barrier = threading.Barrier(parties, timeout=20)
    return lambda tag, ctx: barrier.wait()


def test_calls_run_together_up_to_their_capacity_and_results_keep_their_order(bench):
    holders, meet = [], meeting(2)
    bench.add("work", lambda *call: (meet(*call), holders.append(len(bench.holders("work")))), capacity=2)
    assert bench.output(bench.phase(lambda ctx: ctx.gather(each("work", "abcdef")))) == list("abcdef")
    assert (max(holders), sorted(bench.ran), bench.leftovers()) == (2, list("abcdef"), [])


def test_a_limit_of_one_makes_the_calls_in_order(bench):
    bench.add("work")
    assert bench.output(bench.phase(lambda ctx: ctx.gather(each("work", "abcdef"), limit=1))) == bench.ran


def test_a_job_waits_for_a_busy_tool_holding_nothing_and_repeats_no_call(bench):
    bench.add("busy", capacity=1, confirm=lambda tag: tag == "holder")
    bench.add("other", capacity=1)
    holder = bench.call("busy", tag="holder")
    job = bench.phase(lambda ctx: ctx.gather([*each("busy", "ab"), *each("other", "c")]))
    assert (bench.status(job), bench.ran, bench.holders("other")) == ("waiting_lock", ["c"], [])
    bench.answer(holder, "approve")
    assert (bench.output(job), sorted(bench.ran), bench.leftovers()) == (list("abc"), [*"abc", "holder"], [])


def test_approvals_are_asked_one_at_a_time(bench):
    bench.add("pay", capacity=2, confirm=lambda tag: tag != "b")
    job = bench.phase(lambda ctx: ctx.gather(each("pay", "abc")))
    assert (bench.question(job).args["tag"], bench.ran) == ("a", ["b"])
    assert bench.answer(job, "approve", args={"tag": "A"}).question.args["tag"] == "c"
    bench.answer(job, "approve")
    assert (bench.output(job), bench.ran) == (list("Abc"), list("bAc"))


def test_a_failure_is_raised_after_the_rest_and_a_retry_repeats_only_that_call(bench):
    bench.add("good")
    bench.add("flaky", raising(TransientError("Later."), ToolError("No.")))
    job = bench.phase(lambda ctx: ctx.gather([("flaky", None), *each("good", "ab")]))
    assert bench.finish(job).error.message == "No."
    bench.retry(job)
    assert (bench.output(job), sorted(bench.ran)) == (["flaky", "a", "b"], ["a", "b", *["flaky"] * 3])


def test_after_a_lost_worker_each_call_that_was_cut_off_is_asked_about(bench):
    meet = meeting(2)

    def during(tag, ctx):
        if len(bench.ran) <= 2:
            if meet(tag, ctx) == 0:
                bench.lose_lease()
            meet(tag, ctx)

    bench.add("work", during, capacity=2)
    job = bench.phase(lambda ctx: ctx.gather(each("work", "ab")))
    for tag in "ab":
        assert (bench.question(job).type, bench.question(job).args["tag"]) == ("unknown_outcome", tag)
        bench.answer(job, "retry")
    assert (bench.output(job), bench.leftovers()) == (["a", "b"], [])


def test_a_cancel_starts_no_more_calls_and_undoes_those_that_ran(bench):
    undone = []
    bench.add(
        "book", lambda tag, ctx: tag == "b" and bench.manager.cancel(ctx.job_id), undo=lambda tag: undone.append(tag)
    )
    job = bench.phase(lambda ctx: ctx.gather(each("book", "abc"), limit=1))
    assert (bench.status(job), bench.ran, undone) == ("canceled", ["a", "b"], ["b", "a"])


def test_calls_of_a_host_run_together_there(bench):
    bench.app.group("gpu", per_host=True)
    meet = meeting(2)
    bench.app.tool(name="where", group="gpu")(lambda ctx: (meet(None, ctx), ctx.host + ctx.slot)[1])
    bench._publish()
    bench.add_host("a", gpu=[0, 1])
    assert sorted(bench.output(bench.phase(lambda ctx: ctx.gather([("where", {})] * 2)))) == ["a0", "a1"]


def test_an_async_phase_gathers_functions_with_their_own_types(bench):
    @bench.app.tool
    async def pair(n: int) -> tuple[int, int]:
        return n, n

    @bench.app.workflow("pairs", state=Blank).phase()
    async def only(state, ctx):
        return Finish(repr(await ctx.aio.gather([(pair, {"n": 1}), ("pair", {"n": 2})])))

    bench._publish()
    assert bench.run("pairs").output == "[(1, 1), [2, 2]]"


def test_anything_but_pairs_is_refused(bench):
    assert "pairs of a tool" in bench.error(bench.phase(lambda ctx: ctx.gather(["work"]))).message
