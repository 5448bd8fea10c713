from contextlib import ExitStack

from tests.harness.ledger import until
from tests.workyard.http.conftest import refusal
from workyard.http import events, feed


def stored(api, job_id):
    return [event.model_dump(mode="json") for event in api.yard.manager.events(job_id)]


def test_a_jobs_stream_gives_its_past_then_its_future_and_ends_with_it(api):
    job_id = api.start_job("echo", {"lines": 3})
    api.start_job("echo")
    with api.events(f"/v1/jobs/{job_id}/events") as stream:
        seen = stream.through("job.created")
        api.yard.work()
        assert [*seen, *stream] == stored(api, job_id)
    with api.events(f"/v1/jobs/{job_id}/events", headers={"Last-Event-ID": stream.last_id}) as again:
        assert again.response.status_code == 204


def test_a_jobs_events_come_in_pages(api):
    job_id = api.start_job("echo", {"lines": 3})
    api.yard.work()
    seen, params = [], {"limit": 2}
    while params.get("cursor", True):
        page = api.get(f"/v1/jobs/{job_id}/events", params=params).json()
        assert page["items"]
        seen += page["items"]
        params["cursor"] = page["next_cursor"]
    assert seen == stored(api, job_id)


def test_a_stream_resumes_on_another_server_with_nothing_lost_or_doubled(api_for):
    first, second = api_for(), api_for()
    first.start_job("echo", delay=1000)
    with first.events("/v1/events") as stream:
        stream.message()
        first.stop_server()
        assert list(stream) == []
    job_id = second.start_job("echo", {"lines": 3})
    second.yard.work(steps=1)
    with second.events("/v1/events?after=0-0", headers={"Last-Event-ID": stream.last_id}) as resumed:
        seen = resumed.through("phase.completed")
        second.yard.work()
        assert seen + resumed.through("job.completed") == stored(second, job_id)


def test_a_burst_larger_than_the_buffer_arrives_whole(api, monkeypatch):
    monkeypatch.setattr(feed, "BUFFERED", 5)
    with api.events("/v1/events") as stream:
        job_id = api.start_job("echo", {"lines": 300})
        api.yard.work()
        assert stream.through("job.completed") == stored(api, job_id)


def test_a_stream_outlives_a_restart_of_redis(api, server):
    job_id = api.start_job("echo")
    with api.events("/v1/events?after=0-0") as everything, api.events(f"/v1/jobs/{job_id}/events") as own:
        seen = [stream.through("job.created") for stream in (everything, own)]
        server.kill()
        server.start()
        api.yard.work()
        assert seen[0] + everything.through("job.completed") == [*seen[1], *own] == stored(api, job_id)


def test_a_client_is_told_when_its_place_is_no_longer_kept(api, server):
    job_id = api.start_job("echo")
    api.yard.work()
    first, *_, before_last, last = stored(api, job_id)
    server.client.xtrim("workyard:feed", 2, approximate=False)
    with api.events("/v1/events", params={"after": first["id"]}) as stream:
        assert stream.through("job.completed") == [{"type": "gap"}, before_last, last]
    with api.events("/v1/events", params={"after": before_last["id"]}) as stream:
        assert stream.through("job.completed") == [last]


def test_a_quiet_stream_sends_comments_to_stay_open(api, monkeypatch):
    monkeypatch.setattr(events, "KEEP_ALIVE", 0.01)
    with api.events("/v1/events") as stream:
        assert [stream.message(), stream.message()] == [{"id": "0-0"}, {"": "alive"}]


def test_a_wrong_event_id_is_refused(api):
    for path in ("/v1/events", f"/v1/jobs/{api.start_job('echo')}/events"):
        assert refusal(api.get(path, headers={"Last-Event-ID": "$", "accept": "text/event-stream"}))[0] == 422


def test_streams_share_one_reader_which_stops_with_the_last_of_them(api, server):
    def blocked():
        return server.client.info("clients")["blocked_clients"]

    job_id = api.start_job("ask")
    with ExitStack() as stack:
        streams = [stack.enter_context(api.events(p)) for p in ["/v1/events", f"/v1/jobs/{job_id}/events"] * 45]
        api.yard.work()
        assert len({stream.through("question.opened")[-1]["id"] for stream in streams}) == 1
        assert until(blocked) == 1
        assert server.client.info("clients")["connected_clients"] < 45
    until(lambda: api.server.backend.feed._reader is None, "the reader to stop")
