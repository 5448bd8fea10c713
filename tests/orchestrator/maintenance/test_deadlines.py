"""Time limits at the moment of commit, and what a timeout's handler leaves for `retry`."""

import pytest

from tests.orchestrator.conftest import Count
from workyard import FatalError, Finish, RedisUnavailable, ToolContext


@pytest.fixture
def slow(workyard, app):
    """A phase that sends an invoice and, while `slow.late`, returns after its deadline with no reconciler awake."""

    @app.tool
    def send(what: str, ctx: ToolContext) -> str:
        make.sent.append(what)
        return f"sent {what}"

    def make(on_timeout):
        @app.workflow("job", state=Count).phase(timeout=60, on_timeout=on_timeout)
        def bill(state, ctx):
            receipt = ctx.call_tool("send", {"what": "invoice"})
            yard._store.skew += 61 * make.late
            return Finish(receipt)

        yard = workyard(app)
        return yard

    make.sent, make.late = [], True
    return make


def apologise(state, ctx):
    ctx.call_tool("send", {"what": "apology"})
    raise FatalError("Too slow.")


@pytest.mark.parametrize(
    ("on_timeout", "status", "sent"),
    [
        ("fail", "failed", ["invoice"]),
        ("partial", "partial_success", ["invoice"]),
        (apologise, "failed", ["invoice", "apology"]),
    ],
)
def test_a_late_commit_is_a_timeout_and_a_retry_repeats_none_of_the_phases_calls(slow, on_timeout, status, sent):
    yard = slow(on_timeout)
    result = yard.run("job")
    assert (result.status, yard.manager.errors(result.id)[0].error_code) == (status, "PHASE_TIMEOUT")

    slow.late = False
    yard.manager.retry(result.id)

    assert (yard.finish(result.id).output, slow.sent) == ("sent invoice", sent)
    steps = [event.data["step"] for event in yard.manager.events(result.id) if event.type == "phase.completed"]
    assert len(steps) == len(set(steps))


def test_a_commit_that_waited_out_an_outage_is_not_late(slow):
    yard = slow("fail")
    yard.advance(0)  # the last tick, 61 s before the commit

    assert yard.run("job").status == "completed"


def test_a_write_whose_reply_is_lost_counts_once(workyard, app, monkeypatch):
    @app.workflow("job", state=Count).phase
    def work(state, ctx):
        state.n += 1
        ctx.log("once")

    yard = workyard(app)
    job = yard.manager.start("job")
    evaluate, lost = yard._store.run, set()

    def lose_each_first_reply(script, **arguments):
        reply = evaluate(script, **arguments)
        if "token" in arguments and script not in lost:
            lost.add(script)
            raise RedisUnavailable("The reply was lost.")
        return reply

    monkeypatch.setattr(yard._store, "run", lose_each_first_reply)
    assert yard.finish(job.id).output["n"] == 1

    assert len(lost) == 3
    types = [event.type for event in yard.manager.events(job.id)]
    assert types == ["job.created", "phase.started", "log", "phase.completed", "job.completed"]
