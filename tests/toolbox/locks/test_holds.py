import pytest

from tests.toolbox.bench import raising
from workyard import SlotLost, TransientError


@pytest.fixture
def browser(bench):
    bench.app.group("browser", slots=["chrome"])
    bench.add("login", group="browser", idempotent=True)
    bench.add("pay", group="browser")
    bench.add("free")
    return bench


def session(*tools, timeout=None):
    def phase(ctx):
        with ctx.hold("browser", timeout=timeout):
            return [ctx.call_tool(tool) for tool in tools]

    return phase


def test_a_hold_keeps_its_slot_through_calls_and_parks(browser):
    browser.add("submit", group="browser", confirm=True)
    job = browser.phase(session("login", "free", "submit"))
    others = [browser.call("login", tag="other"), browser.phase(session("pay"))]
    assert {browser.status(other) for other in others} == {"waiting_lock"}
    assert [(holder.job_id, holder.state, holder.tool) for holder in browser.use("browser").holders] == [
        (job, "held", "browser")
    ]
    browser.answer(job, "approve")
    assert (browser.ran, browser.leftovers()) == (["login", "free", "submit", "other", "pay"], [])


def test_the_slot_is_given_back_as_the_block_ends_and_not_taken_for_its_replay(browser):
    job = browser.phase(lambda ctx: [session("pay")(ctx), ctx.ask("Done?")])
    browser.add("gate", group="browser", confirm=True)
    assert browser.status(browser.call("gate")) == "waiting_confirm"
    browser.answer(job, "reply", text="Yes")
    assert (browser.output(job), browser.ran) == ([["pay"], "Yes"], ["pay"])


@pytest.mark.parametrize(
    ("inside", "cause"),
    [
        (lambda ctx: ctx.call_tool("keyed"), "lock_key"),
        (lambda ctx: ctx.call_tool("narrow"), "its own capacity"),
        (lambda ctx: ctx.call_tool("outside"), "another lock"),
        (lambda ctx: ctx.hold("gpu").__enter__(), "deadlock"),
        (lambda ctx: ctx.wait([]), "a child might need"),
    ],
)
def test_whatever_could_wait_inside_a_hold_is_refused(bench, inside, cause):
    bench.app.group("gpu", capacity=2)
    bench.add("keyed", group="gpu", lock_key=lambda key: key)
    bench.add("narrow", group="gpu", capacity=1)
    bench.add("outside", capacity=1)

    def phase(ctx):
        with ctx.hold("gpu"):
            inside(ctx)

    error = bench.error(bench.phase(phase))
    assert (error.code, bench.ran, bench.leftovers()) == ("LOCK_INSIDE_HOLD", [], [])
    assert cause in error.message


def test_every_call_after_a_lapse_raises_slot_lost(browser):
    def dawdle(ctx):
        with ctx.hold("browser", timeout=60):
            ctx.call_tool("login")
            ctx.ask("Ready?")
            for _ in range(2):
                with pytest.raises(SlotLost):
                    ctx.call_tool("pay")
        return session("login")(ctx)

    job, waiter = browser.phase(dawdle), browser.call("login", tag="waiter")
    browser.advance(61)
    assert browser.status(waiter) == "completed"
    assert browser.answer(job, "reply", text="Yes").status == "completed"
    assert (browser.ran, browser.leftovers()) == (["login", "waiter", "login"], [])


def test_a_transient_error_goes_on_inside_the_same_hold(browser):
    browser.add("submit", raising(TransientError("Busy.")), group="browser")
    job = browser.phase(session("pay", "submit"))
    browser.call("login")
    browser.finish(job)
    assert browser.ran == ["pay", "submit", "submit", "login"]


def test_a_retry_begins_the_block_again_and_asks_before_it_repeats_a_side_effect(browser):
    browser.add("submit", raising(ValueError()), group="browser")

    def checkout(ctx):
        with ctx.hold("browser"):
            ctx.start("tool", {"tool": "free", "args": {"tag": "child"}})
            return [ctx.call_tool(tool) for tool in ("login", "free", "pay", "submit")]

    job = browser.phase(checkout)
    assert (browser.status(job), browser.leftovers()) == ("failed", [])
    browser.ran.clear()
    browser.retry(job)
    question = browser.question(job)
    assert (question.type, question.tool, browser.ran) == ("unknown_outcome", "pay", ["login"])
    assert browser.answer(job, "retry").status == "completed"
    assert (browser.ran, browser.leftovers()) == (["login", "pay", "submit"], [])


def test_a_retry_after_a_lapse_takes_a_new_slot(browser):
    browser.add(
        "slow", lambda tag, ctx: len(browser.ran) == 1 and browser.pass_time(61), group="browser", idempotent=True
    )
    job = browser.phase(session("slow", "pay", timeout=60))
    assert browser.error(job).code == "SLOT_LOST"
    browser.retry(job)
    assert (browser.status(job), browser.ran) == ("completed", ["slow", "slow", "pay"])


def test_a_call_between_a_failed_block_and_its_next_attempt_does_no_harm(browser):
    browser.add("submit", raising(TransientError("Busy.")), group="browser")

    def notify_on_error(ctx):
        try:
            return session("login", "submit")(ctx)
        except TransientError:
            ctx.call_tool("free")
            raise

    assert browser.finish(browser.phase(notify_on_error)).status == "completed"
    assert browser.ran == ["login", "submit", "free", "login", "submit"]


def test_an_old_question_cannot_stop_a_call_that_is_not_preemptible(browser):
    browser.add("flash", lambda tag, ctx: browser.reply(waiter, "stop_other"), group="browser", preemptible=False)
    browser.add("gate", confirm=True)
    job, waiter = browser.phase(session("gate", "flash")), browser.call("login")
    assert browser.answer(job, "approve").status == "completed"
    assert browser.events(waiter, "question.opened")[-1]["choices"] == ["wait", "cancel"]


def test_late_word_of_an_earlier_run_does_not_free_the_next(browser):
    leases, seen = [], []

    def report_the_earlier_run(tag, ctx):
        leases.extend(browser._runner.processes.look()[0].leases)
        if len(leases) == 2:
            for lease in leases:
                browser._store.run("workers/abandon", steps="[]", leases=[lease], reason="crash")
                seen.append(browser.holders("browser")[0][1])

    browser.add("use", report_the_earlier_run, group="browser")
    browser.phase(session("use", "use"))
    assert seen == ["running", "held"]
