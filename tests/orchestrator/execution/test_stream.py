import asyncio

import pytest
from pydantic import BaseModel

from tests.harness.api import Api
from tests.harness.model_server import Pieces
from workyard import App, AsyncGeneralManager, Context, TransientError
from workyard.schemas.errors import InvalidInput


class Blank(BaseModel):
    pass


def writer(*phases):
    app = App(builtins=[])
    workflow = app.workflow("write", state=Blank)
    for number, phase in enumerate(phases):
        workflow.phase(name=f"p{number}")(phase)
    return app


def so_far(yard, job, after=None):
    return next(yard.manager.stream(job.id, after=after))


def test_a_reader_gets_the_text_of_all_phases_and_none_of_it_is_an_event(workyard):
    async def second(state, ctx: Context):
        await ctx.aio.stream("wörld")

    yard = workyard(writer(lambda state, ctx: ctx.stream("Hello, "), second))
    job = yard.start("write")
    assert [(delta.text, delta.reset) for delta in yard.manager.stream(job.id)] == [("Hello, wörld", False)]
    assert "wörld" not in str([event.data for event in yard.manager.events(job.id)])


def test_a_phase_that_is_replayed_after_a_park_does_not_repeat_its_text(workyard):
    def phase(state, ctx):
        ctx.stream("Before. ")
        ctx.stream(ctx.receive("word"))

    yard = workyard(writer(phase))
    job = yard.start("write")
    first = so_far(yard, job)
    yard.send(job.id, "word", "After.")
    rest = so_far(yard, job, first.id)
    assert (first.text, rest.text, rest.reset) == ("Before. ", "After.", False)


@pytest.mark.parametrize("again", ["Another try", "First", ""])
def test_text_of_a_failed_attempt_is_taken_back(workyard, again):
    def phase(state, ctx):
        if ctx.attempt == 1:
            ctx.stream("First try")
            raise TransientError("Later")
        if again:
            ctx.stream(again)

    yard = workyard(writer(lambda state, ctx: ctx.stream("Kept. "), phase))
    job = yard.start("write")
    first = so_far(yard, job)
    yard.finish(job.id)
    rest = so_far(yard, job, first.id)
    assert (first.text, rest.text, rest.reset) == ("Kept. First try", f"Kept. {again}", True)


def test_a_crash_at_any_call_leaves_the_same_text(workyard):
    def phase(state, ctx):
        for word in ("a", "b", "c"):
            ctx.stream(ctx.once(str.upper, word))

    yard = workyard(writer(phase))
    assert so_far(yard, yard.manager.status(yard.run("write", crash_everywhere=True).id)).text == "ABC"


def test_many_small_pieces_make_few_writes(workyard, monkeypatch):
    def phase(state, ctx):
        for _ in range(5000):
            ctx.stream("x")

    yard, scripts = workyard(writer(phase)), []
    run = yard._store.run
    monkeypatch.setattr(yard._store, "run", lambda script, **given: scripts.append(script) or run(script, **given))
    assert so_far(yard, yard.start("write")).text == "x" * 5000
    assert scripts.count("steps/stream") < 50


def test_a_full_stream_does_not_fail_the_job_and_says_so(workyard):
    result = workyard(writer(lambda state, ctx: ctx.stream("x" * 5 * 2**20))).run("write")
    assert (result.status, "stream was full" in result.notes[0]) == ("completed", True)


def test_only_text_is_streamed_and_only_a_deltas_id_resumes(workyard):
    yard = workyard(writer(lambda state, ctx: ctx.stream(b"bytes")))
    result = yard.run("write")
    assert "takes text, not bytes" in result.error.message
    with pytest.raises(InvalidInput, match="not a delta's id"):
        yard.manager.stream(result.id, after="yesterday")


def test_a_models_words_arrive_while_it_writes_and_a_broken_reply_is_taken_back(workyard, model_server):
    yard, seen = workyard(App(), **model_server.settings), []
    job = yard.manager.start("agent", {"goal": "Greet"})
    broken = Pieces(["<think>Hm.</think>", "Help", lambda: seen.append(so_far(yard, job)), "!", None])
    model_server.script(broken, "Hello there.")
    assert yard.finish(job.id).output == {"answer": "Hello there."}
    rest = so_far(yard, job, seen[0].id)
    assert (seen[0].text, rest.text, rest.reset) == ("Help", "Hello there.", True)


def test_the_async_manager_and_http_resume_where_a_reader_left_off(workyard):
    def phase(state, ctx):
        ctx.stream("One\n")
        ctx.stream(ctx.receive("word"))

    async def read(after):
        return [delta.text async for delta in AsyncGeneralManager(yard._store).stream(job.id, after=after)]

    yard = workyard(writer(phase))
    job = yard.start("write")
    with Api(yard.manager) as api:
        with api.events(f"/v1/jobs/{job.id}/stream") as events:
            first = next(iter(events))
        yard.send(job.id, "word", "Two")
        with api.events(f"/v1/jobs/{job.id}/stream", headers={"last-event-id": events.last_id}) as events:
            rest = [delta["text"] for delta in events]
        assert api.get(f"/v1/jobs/{job.id}/stream", params={"after": events.last_id}).status_code == 204
    assert (first["text"], rest, asyncio.run(read(first["id"]))) == ("One\n", ["Two"], ["Two"])
