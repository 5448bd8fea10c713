"""The three classes of error, rollback and `retry`."""

import errno

import pytest
from pydantic import BaseModel

from tests.orchestrator.conftest import add, double
from workyard import Conflict, FatalError, Finish, Goto, NotFound, RecoverableError, TransientError
from workyard.orchestrator.definitions.retries import decide_retry, default_policy
from workyard.schemas.settings import Settings


def raising(error):
    def work(state, ctx):
        state.n = 99
        raise error

    return work


@pytest.mark.parametrize(
    ("error", "code", "category", "runs"),
    [
        (TransientError("busy", code="RATE_LIMIT_EXCEEDED"), "RATE_LIMIT_EXCEEDED", "transient", 4),
        (RecoverableError("bad", code="MINE"), "MINE", "recoverable", 3),
        (FatalError("no", code="AUTHENTICATION_FAILURE"), "AUTHENTICATION_FAILURE", "fatal", 1),
        (KeyError("x"), "UNEXPECTED_ERROR", "fatal", 1),
        (OSError(errno.ENOSPC, "full"), "FILE_SYSTEM_FULL", "fatal", 1),
    ],
)
def test_the_class_of_an_error_decides_how_often_its_phase_runs(workyard, define, error, code, category, runs):
    yard = workyard(define(add, raising(error)))

    result = yard.run("job")

    assert (result.status, result.error.code, result.error.category, result.output) == ("failed", code, category, None)
    log = yard.manager.errors(result.id)
    assert [record.retry_count for record in log] == list(range(runs))
    assert (log[0].workflow_id, log[0].phase, log[0].context_snapshot["state"]["n"]) == (result.id, "work", 1)
    assert "raise error" in log[0].stack_trace


def test_backoff_doubles_from_1_s_up_to_30_s_with_jitter():
    delays = [
        [default_policy(Settings()).pause(TransientError(""), retries) for _ in range(20)]
        for retries in (0, 1, 2, 5, 10_000)
    ]

    for low, sample in zip((1, 2, 4), delays, strict=False):
        assert low <= min(sample) < max(sample) <= 1.5 * low
    assert set(delays[3] + delays[4]) == {30}


def test_retry_after_lengthens_a_backoff():
    assert (
        decide_retry(TransientError("", retry_after=90), None, retries=0, rollbacks=0, settings=Settings()).after == 90
    )


def test_each_step_has_retries_of_its_own(workyard, define):
    def flaky(state, ctx):
        if ctx.attempt < 4:
            raise TransientError("again")
        return Goto("flaky") if ctx.step < 3 else None

    assert workyard(define(flaky)).run("job").status == "completed"


def test_a_rollback_restores_the_state_and_the_artifacts_of_the_checkpoint(workyard, define):
    def draft(state, ctx):
        ctx.save_artifact("a", "first")

    def revise(state, ctx):
        if ctx.attempt == 1:
            state.n = 99
            ctx.save_artifact("a", "spoilt")
            ctx.save_artifact("b", "stray")
            raise RecoverableError("spoilt")

    yard = workyard(define(draft, revise))
    result = yard.run("job")

    assert (result.output["n"], [a.name for a in result.artifacts]) == (0, ["a"])
    assert yard.manager.artifact(result.id, "a") == b"first"
    assert len(yard.manager.errors(result.id)) == 1


@pytest.mark.parametrize(
    ("spoil", "code", "cause"),
    [
        (lambda state: setattr(state, "n", "many"), "SCHEMA_VALIDATION_ERROR", "n: Input should be a valid integer"),
        (lambda state: state.trail.append(object()), "SCHEMA_VALIDATION_ERROR", "object"),
        (lambda state: state.trail.append("x" * 2000), "LIMIT_EXCEEDED", "WORKYARD_MAX_STATE_BYTES"),
        (lambda state: Finish(object()), "SCHEMA_VALIDATION_ERROR", "The output is not JSON"),
        (lambda state: Goto("nowhere"), "INVALID_MOVE", "no phase 'nowhere'"),
        (lambda state: Goto("work", after=-1), "INVALID_INPUT", "seconds"),
        (lambda state: state, "INVALID_MOVE", "Change `state` in place"),
    ],
)
def test_a_step_that_cannot_be_stored_fails_by_its_cause_and_keeps_the_checkpoint(workyard, define, spoil, code, cause):
    def work(state, ctx):
        return spoil(state)

    yard = workyard(define(add, work), max_state_bytes=1000)
    result = yard.run("job")

    assert (result.error.code, cause in result.error.message) == (code, True), result.error
    assert yard.manager.checkpoints(result.id)[-1].state == {"n": 1, "trail": []}


def test_a_state_that_a_new_deployment_cannot_read_fails_ready_for_retry(workyard, define):
    class Stricter(BaseModel):
        owner: str

    app = define(add, double)
    yard = workyard(app)
    job = yard.manager.start("job")
    yard.work(steps=1)
    old, app.workflows["job"].state = app.workflows["job"].state, Stricter
    assert "owner: Field required" in yard.finish(job.id).error.message

    app.workflows["job"].state = old
    yard.manager.retry(job.id)

    assert yard.finish(job.id).output["n"] == 2


def test_retry_goes_on_from_the_last_checkpoint_or_an_earlier_one_and_steps_never_rewind(workyard, define):
    runs = []

    def mark(state, ctx):
        runs.append(("mark", ctx.step))
        ctx.note(f"marked at {ctx.step}")
        state.n += 1

    def fragile(state, ctx):
        runs.append(("fragile", ctx.step))
        if len(runs) < 4:
            raise FatalError("not yet")

    yard = workyard(define(mark, fragile))
    job_id = yard.run("job").id
    assert yard.manager.retry(job_id).error is None
    yard.finish(job_id)
    yard.manager.retry(job_id, after_step=0)
    result = yard.finish(job_id)

    assert runs == [("mark", 1), ("fragile", 2), ("fragile", 2), ("mark", 3), ("fragile", 4)]
    assert (result.output["n"], result.notes) == (1, ["marked at 3"])
    assert [c.step for c in yard.manager.checkpoints(job_id)] == [0, 3, 4]
    assert len(yard.manager.errors(job_id)) == 2


def test_retry_of_a_partial_job_runs_the_phase_that_ended_it(workyard, define):
    def deliver(state, ctx):
        return Finish("some", partial=True) if ctx.step == 2 else None

    yard = workyard(define(add, deliver))
    job_id = yard.run("job").id

    yard.manager.retry(job_id)

    assert yard.finish(job_id).output == {"n": 1, "trail": []}


def test_retry_is_refused_for_a_job_that_needs_none_or_a_checkpoint_that_it_lacks(workyard, define):
    yard = workyard(define(add))
    with pytest.raises(Conflict, match="is completed"):
        yard.manager.retry(yard.run("job").id)
    job = yard.manager.start("job")
    with pytest.raises(Conflict, match="is queued"):
        yard.manager.retry(job.id)
    yard.manager.cancel(job.id)
    with pytest.raises(NotFound, match="It can after 0"):
        yard.manager.retry(job.id, after_step=7)
