"""What undoes a job's work, and when."""

import pytest
from pydantic import BaseModel

from tests.harness.midway import deploy, new_app
from workyard import Conflict, NotFound, Retry, TransientError


class Plan(BaseModel):
    then: str = "fail"


@pytest.fixture
def shop():
    app = new_app()
    app.done, app.broken = [], set()

    @app.tool(cache_ttl=60)
    def undo(what: str):
        if what in app.broken:
            raise ValueError(f"Cannot undo {what}")
        app.done.append(f"-{what}")

    @app.tool(undo=undo)
    def do(what: str):
        app.done.append(what)

    flow = app.workflow("flow", state=Plan, timeout=100)
    flow.phase(name="before")(lambda state, ctx: app.done.append("start"))
    flow.phase(name="a")(lambda state, ctx: ctx.call(do, "a"))

    @flow.phase()
    def b(state, ctx):
        ctx.compensate("undo", {"what": "b"})
        ctx.call(do, "c")
        if state.then == "stumble" and ctx.attempt == 1:
            raise TransientError("503")
        if state.then == "fail":
            raise ValueError("No")
        if state.then == "sleep":
            ctx.sleep(1000)
        if state.then == "ask":
            ctx.ask("Go on?", timeout=5)

    return app


UNDONE = ["start", "a", "c", "-c", "-b", "-a"]


@pytest.mark.parametrize(
    ("then", "code"), [("fail", "UNEXPECTED_ERROR"), ("sleep", "JOB_TIMEOUT"), ("ask", "QUESTION_EXPIRED")]
)
def test_any_bad_end_undoes_all_phases_newest_first(workyard, shop, then, code):
    yard = workyard(shop)
    jobs = [yard.start("flow", {"then": then}) for _ in range(2)]
    yard.advance(200)
    assert [yard.finish(job.id).error.code for job in jobs] == [code] * 2
    assert (sorted(shop.done), list(dict.fromkeys(shop.done))) == (sorted(UNDONE * 2), UNDONE)


def test_an_error_that_is_retried_undoes_nothing(workyard, shop):
    assert (workyard(shop).run("flow", {"then": "stumble"}).status, shop.done) == ("completed", UNDONE[:3])


def test_a_second_cancel_does_not_disturb_the_compensations_unless_it_skips_them(workyard, shop):
    yard = workyard(shop)
    job = yard.start("flow", {"then": "sleep"})
    for _ in range(2):
        assert yard.manager.cancel(job.id).status == "compensating"
        yard.work(steps=1)
    with pytest.raises(Conflict):
        yard.manager.retry(job.id)
    assert (yard.manager.cancel(job.id, compensate=False).status, yard.work(), shop.done) == ("canceled", 0, UNDONE[:5])


def test_a_failing_compensation_stops_no_other_and_retry_takes_it_up(workyard, shop):
    yard, shop.broken = workyard(shop), {"c", "b"}
    result = yard.run("flow")
    assert (result.error.code, shop.done[3:]) == ("COMPENSATION_FAILED", ["-a"])
    assert "Cannot undo c" in result.error.message
    with pytest.raises(Conflict, match="compensations that failed"):
        yard.manager.retry(result.id, after_step=0)
    shop.broken = set()
    assert yard.finish(yard.manager.retry(result.id).id).error.message == "ValueError: No"
    assert shop.done[3:] == ["-a", "-c", "-b"]


def test_a_compensated_job_is_retried_from_before_what_was_undone(workyard, shop):
    yard = workyard(shop)
    job = yard.start("flow", {"then": "ask"})
    yard.finish(yard.manager.cancel(job.id).id)
    with pytest.raises(NotFound, match="was undone"):
        yard.manager.retry(job.id, after_step=2)
    yard.manager.retry(job.id)
    yard.work()
    assert (yard.answer(job.id, "reply", text="yes").status, shop.done) == ("completed", [*UNDONE, "a", "c"])


def test_a_retry_cannot_skip_the_work_that_was_undone_by_naming_a_later_phase(workyard, shop):
    yard = workyard(shop)
    with pytest.raises(Conflict, match="undone"):
        yard.manager.retry(yard.run("flow").id, phase="b")


def test_a_compensation_keeps_its_tools_rules_and_is_not_itself_undone(workyard):
    app, done = new_app(), []

    @app.tool(confirm=True, retry=Retry(2), undo=lambda: done.append("undone"))
    def refund():
        done.append("refund")
        assert len(done) == 2

    app.function(name="job")(lambda ctx: (ctx.compensate(refund), 1 / 0))
    yard = workyard(app)
    job = yard.start("job")
    assert yard.answer(job.id, "approve").status == "compensating"
    assert ("ZeroDivision" in yard.finish(job.id).error.message, done) == (True, ["refund", "refund"])


def test_a_deploy_that_does_not_fit_undoes_nothing_until_the_job_is_canceled(workyard, shop):
    what = "a"

    @shop.function()
    def job(ctx):
        ctx.call_tool("do", {"what": what})
        ctx.sleep(5)

    yard = workyard(shop)
    started, what = yard.start(job), "z"
    deploy(yard, shop)
    assert (yard.finish(started.id).error.code, shop.done) == ("NONDETERMINISTIC_PHASE", ["a"])
    assert (yard.finish(yard.manager.cancel(started.id).id).status, shop.done) == ("canceled", ["a", "-a"])


def test_a_call_whose_outcome_is_unknown_is_named_in_the_notes(workyard):
    app = new_app()

    @app.tool(retry=Retry(2), undo=lambda: None)
    def charge():
        raise ConnectionError

    app.function(name="job")(lambda ctx: ctx.call(charge))
    assert "A call to charge was cut off" in "".join(workyard(app).run("job").notes)
