"""The life of a job's steps: moves, checkpoints, timers and artifacts."""

import asyncio
import json

import pytest
from pydantic import BaseModel, Field

from tests.orchestrator.conftest import Count, add, double
from workyard import Finish, Goto, NotFound


def test_phases_run_in_order_and_the_final_state_is_the_output(workyard, define):
    yard = workyard(define(add, double))

    result = yard.run("job", {"n": 2})

    assert (result.status, result.output, result.error) == ("completed", {"n": 6, "trail": []}, None)
    checkpoints = yard.manager.checkpoints(result.id)
    assert [(c.step, c.phase, c.state["n"]) for c in checkpoints] == [(0, None, 2), (1, "add", 3), (2, "double", 6)]
    types = [event.type for event in yard.manager.events(result.id)]
    assert types == ["job.created", *["phase.started", "phase.completed"] * 2, "job.completed"]


def test_a_job_stays_running_between_its_phases(workyard, define):
    yard = workyard(define(add, double))
    job = yard.manager.start("job")
    assert (job.status, job.started_at) == ("queued", None)

    yard.work(steps=1)

    job = yard.manager.status(job.id)
    assert (job.status, job.phase, job.step, job.worker) == ("running", "double", 2, "test")


@pytest.mark.parametrize("output", [None, 0, "", [], {}, [2**63, 0.1 + 0.2, {"日本": []}]])
def test_an_output_comes_back_exactly(workyard, define, output):
    def end(state, ctx):
        return Finish(output=output)

    assert workyard(define(end)).run("job").output == output


def test_a_loop_is_bounded_and_finishing_on_the_last_step_is_a_success(workyard, define):
    def spin(state, ctx):
        state.n -= 1
        return Goto("spin") if state.n else Finish(partial=True)

    yard = workyard(define(spin, max_steps=5))

    assert yard.run("job", {"n": 5}).status == "partial_success"
    failed = yard.run("job", {"n": 6})
    assert failed.error.code == "MAX_STEPS"
    yard.manager.retry(failed.id)
    assert yard.finish(failed.id).status == "partial_success"


def test_only_the_input_and_the_latest_checkpoints_are_kept(workyard, define):
    def spin(state, ctx):
        state.n += ctx.step % 2  # every other step stores nothing new
        ctx.save_artifact("n.txt", str(ctx.step))
        return Goto("spin") if ctx.step < 12 else None

    yard = workyard(define(spin), max_checkpoints=3)
    job_id = yard.run("job", {"n": 0}).id

    assert [(c.step, c.state["n"]) for c in yard.manager.checkpoints(job_id)] == [(0, 0), (10, 5), (11, 6), (12, 6)]
    with yard._store.redis() as client:
        assert len([field for field in client.hkeys(yard._store.key("job", job_id)) if field.isdigit()]) == 3
        assert client.hlen(yard._store.key("blobs", job_id)) == 4


def test_a_timer_and_a_delay_park_the_job_until_they_are_due(workyard, define):
    def nap(state, ctx):
        return Goto("add", after=3600)

    yard = workyard(define(nap, add))
    job = yard.start("job", delay=600)
    assert (job.status, job.started_at) == ("waiting", None)

    yard.advance(500)
    assert yard.manager.status(job.id).step == 1
    yard.advance(101)
    yard.advance(3500)
    assert (yard.manager.status(job.id).status, yard.manager.status(job.id).step) == ("waiting", 2)
    yard.advance(101)
    assert yard.manager.status(job.id).status == "completed"


def test_the_limit_of_a_job_counts_its_timers_but_not_its_queue_or_a_person(workyard, define):
    def poll(state, ctx):
        if ctx.step == 1:
            ctx.ask("Go on?")
        return Goto("poll", after=40)

    yard = workyard(define(poll, timeout=100))
    job = yard.start("job", delay=1000)
    yard.advance(1001)
    yard.advance(1000)
    yard.answer(job.id, "reply", text="yes")
    yard.advance(41)
    yard.advance(41)
    assert yard.manager.status(job.id).status == "waiting"

    yard.advance(20)

    assert yard.manager.status(job.id).error.code == "JOB_TIMEOUT"


def test_new_jobs_go_by_priority_and_after_the_steps_of_started_ones(workyard, define):
    order = []

    def one(state, ctx):
        order.append(ctx.labels["name"])

    def two(state, ctx):
        order.append(ctx.labels["name"])

    yard = workyard(define(one, two))
    yard.manager.start("job", priority="low", labels={"name": "started"})
    yard.work(steps=1)
    for priority in ("low", "normal", "high"):
        yard.manager.start("job", priority=priority, labels={"name": priority})
    yard.work()

    assert order == ["started", "started", "high", "high", "normal", "normal", "low", "low"]


def test_a_separate_input_becomes_the_first_state_and_stays_readable(workyard, define):
    class Words(BaseModel):
        text: str = Field(alias="Text")

    def measure(state, ctx):
        return Finish([state.n, ctx.input.text])

    app = define(add, measure, input=Words, init=lambda words: Count(n=len(words.text)))

    assert workyard(app).run("job", Words(Text="four")).output == [5, "four"]


def test_async_phases_share_one_event_loop(workyard, define):
    loops = []

    async def look(state, ctx):
        loops.append(asyncio.get_running_loop())
        return Goto("look") if ctx.step == 1 else None

    assert workyard(define(look)).run("job").status == "completed"
    assert loops[0] is loops[1]


def test_artifacts_keep_their_bytes_and_drafts_are_not_delivered(workyard, define):
    def make(state, ctx):
        ctx.save_artifact("報告/a.png", bytes(range(256)))
        ctx.save_artifact("empty", "")
        ctx.save_artifact("draft.svg", "<svg/>", draft=True)
        ctx.note("Two files.")
        return Finish(ctx.load_artifact("draft.svg").decode())

    yard = workyard(define(make))
    result = yard.run("job")

    assert [tuple(dict(a).values()) for a in result.artifacts] == [
        ("empty", "text/plain", 0),
        ("報告/a.png", "image/png", 256),
    ]
    assert (result.output, result.notes) == ("<svg/>", ["Two files."])
    assert [yard.manager.artifact(result.id, a.name) for a in result.artifacts] == [b"", bytes(range(256))]
    with pytest.raises(NotFound, match="no artifact 'b'"):
        yard.manager.artifact(result.id, "b")


@pytest.mark.parametrize("name", ["../x", "/etc/x", "a//b", "a\\b", "", ".", "a\nb", "x" * 300])
def test_an_artifact_name_cannot_leave_a_folder(workyard, define, name):
    def make(state, ctx):
        ctx.save_artifact(name, "x")

    assert "cannot name an artifact" in workyard(define(make)).run("job").error.message


def test_any_value_can_be_logged_and_only_the_latest_events_are_kept(workyard, define):
    def chatter(state, ctx):
        for n in range(20):
            ctx.log("line", n=n)
        ctx.log("odd \ud800", thing=object, nan=float("nan"), data=b"\xff", long="x" * 100_000)

    yard = workyard(define(chatter), max_events=5)
    job_id = yard.run("job").id
    events = list(yard.manager.events(job_id))

    assert [event.data.get("n") for event in events] == [18, 19, None, None, None]
    assert (events[2].data["message"], events[2].data["nan"], events[2].data["long"][-1]) == ("odd ?", "NaN", "…")
    for n, event in enumerate(events):
        assert list(yard.manager.events(job_id, after=event.id)) == events[n + 1 :]


def change_format(client, key, by):
    record = json.loads(client.hget(key, "record"))
    client.hset(key, "record", json.dumps(record | {"format": record["format"] + by}))


def test_a_job_of_a_newer_format_is_left_to_a_newer_worker(workyard, define):
    yard = workyard(define(add))
    job = yard.manager.start("job")
    with yard._store.redis() as client:
        change_format(client, yard._store.key("job", job.id), 1)
        assert yard.work() == 0
        change_format(client, yard._store.key("job", job.id), -1)

    yard.advance(3)
    yard.advance(1.1)

    assert yard.manager.status(job.id).status == "completed"
