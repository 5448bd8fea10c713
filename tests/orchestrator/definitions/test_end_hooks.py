import pytest

from tests.orchestrator.conftest import Count, add
from workyard import DefinitionError, FatalError, Retry


def fail(state, ctx):
    raise FatalError("It broke.", code="BROKE")


def nap(state, ctx):
    ctx.sleep(600)


def test_a_hook_is_given_each_job_that_ends_as_it_asks(workyard, define):
    app, seen = define(fail), []
    app.workflow("fine", state=Count).phase(add)
    app.on_end(name="failures")(lambda job: seen.append((job.kind, job.error.code, job.labels)))

    @app.on_end("completed", kind="fine")
    async def successes(job, ctx):
        seen.append(job.status)

    yard = workyard(app)
    yard.run("job", labels={"tenant": "a"})
    yard.run("fine")
    assert seen == [("job", "BROKE", {"tenant": "a"}), "completed"]


def test_it_runs_for_ends_that_no_phase_saw(workyard, define):
    app, seen = define(nap, timeout=60), []
    app.on_end(["failed", "canceled"], name="all")(lambda job: seen.append(job.status))
    yard = workyard(app)
    yard.manager.cancel(yard.manager.start("job").id)
    yard.start("job")
    yard.advance(61)
    assert seen == ["canceled", "failed"]


def test_it_runs_for_each_end_of_a_retried_job_even_once_that_is_deleted(workyard, define):
    app, seen = define(fail), []
    app.on_end(name="all")(lambda job: seen.append(job.id))
    yard = workyard(app)
    job = yard.start("job")
    yard.manager.retry(job.id)
    yard.work(steps=1)
    yard.manager.delete(job.id)
    yard.work()
    assert seen == [job.id] * 2


def test_it_is_retried_and_sets_off_no_hook(workyard, define):
    app, seen = define(fail), []

    @app.on_end(retry=Retry(2))
    def page(job, ctx):
        seen.append(job.kind)
        ctx.start("job")
        raise ConnectionError("The pager is down.")

    yard = workyard(app)
    yard.start("job")
    for _ in range(5):
        yard.advance(600)
    assert set(seen) == {"job"}
    assert (yard.manager.count(kind="on-end-page", status="failed"), yard.manager.count()) == (1, 3)


def test_a_job_that_it_starts_through_the_manager_sets_off_no_hook(workyard, define):
    app = define(fail)
    app.on_end(name="again")(lambda job, ctx: ctx.manager.start("job"))
    yard = workyard(app)
    yard.manager.start("job")
    assert yard.work(steps=20) == 3


def test_a_bad_hook_names_its_cause(app):
    with pytest.raises(DefinitionError, match="status must be among"):
        app.on_end("running", name="early")(lambda job: None)
    with pytest.raises(DefinitionError, match=r"\(job\)"):
        app.on_end(name="blind")(lambda: None)
