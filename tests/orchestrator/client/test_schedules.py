"""Schedules on a real server, with a clock that the test moves."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from pydantic import BaseModel

from tests.harness.stepped import RealYard
from workyard import App, Conflict, DefinitionError, InvalidInput, NotFound, UnknownKind
from workyard.orchestrator.maintenance.schedules import Scheduler

NEW_YORK = ZoneInfo("America/New_York")


class Report(BaseModel):
    nap: float = 0


@pytest.fixture
def ticks():
    return []


@pytest.fixture
def new_app(ticks):
    def build():
        app = App(builtins=[])

        @app.workflow("report", state=Report).phase
        def write(state, ctx):
            if state.nap:
                ctx.sleep(state.nap)
            ticks.append(ctx.scheduled_for)

        return app

    return build


@pytest.fixture
def deploy(server, new_app):
    """Each call is a worker that starts on the same Redis."""
    with ExitStack() as stack:
        yield lambda app=None: stack.enter_context(RealYard(app or new_app(), server))


def set_clock(yard, moment):
    yard._store.skew = moment.timestamp() - time.time()


def be_down_for(yard, seconds):
    yard._pass_time(seconds)
    yard.work()


def test_each_tick_starts_one_job_that_knows_its_time(deploy, ticks):
    yard = deploy()
    set_clock(yard, datetime(2031, 5, 5, 8, 59, tzinfo=UTC))
    made = yard.manager.schedule("hourly", "report", cron="0 * * * *", labels={"team": "a"}, priority="low")
    assert made.next_run == datetime(2031, 5, 5, 9, tzinfo=UTC)
    yard.advance(2.5 * 3600)
    assert ticks == [datetime(2031, 5, 5, hour, tzinfo=UTC) for hour in (9, 10, 11)]
    last, (shown,) = yard.manager.list(labels={"schedule": "hourly"}).items[0], yard.manager.schedules()
    assert (last.labels, last.priority) == ({"team": "a", "schedule": "hourly"}, "low")
    assert (shown.last_job_id, shown.last_run, shown.next_run.hour) == (last.id, ticks[-1], 12)


def test_workers_that_race_for_a_tick_start_one_job(deploy, new_app):
    yard = deploy()
    for n in range(30):
        yard.manager.schedule(f"s{n}", "report", every=60, overlap="allow")
    yard._store.skew += 61
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: Scheduler(yard._store, new_app()).tick(), range(6)))
    assert sorted(job.labels["schedule"] for job in yard.manager.list(limit=100).items) == sorted(
        f"s{n}" for n in range(30)
    )


@pytest.mark.parametrize(
    ("cron", "day", "expected"),
    [
        ("30 2 * * *", (3, 8), ["08 02:30 EST", "09 03:00 EDT", "10 02:30 EDT"]),  # 02:30 is skipped on the 9th
        ("30 1 * * *", (11, 1), ["01 01:30 EDT", "02 01:30 EDT", "03 01:30 EST"]),  # 01:30 comes twice on the 2nd
    ],
)
def test_a_daily_time_runs_once_on_the_day_that_clocks_change(deploy, ticks, cron, day, expected):
    yard = deploy()
    set_clock(yard, datetime(2031, *day, tzinfo=NEW_YORK))
    yard.manager.schedule("daily", "report", cron=cron, timezone="America/New_York")
    yard.advance(70 * 3600)
    assert [f"{tick.astimezone(NEW_YORK):%d %H:%M %Z}" for tick in ticks] == expected


@pytest.mark.parametrize("day", [(3, 9), (11, 2)])
def test_a_short_interval_keeps_its_pace_while_clocks_change(deploy, ticks, day):
    yard = deploy()
    set_clock(yard, datetime(2031, *day, 0, 1, tzinfo=NEW_YORK))
    yard.manager.schedule("often", "report", cron="*/30 * * * *", timezone="America/New_York")
    yard.advance(4 * 3600)
    assert [late - early for early, late in pairwise(ticks)] == [timedelta(minutes=30)] * 7


@pytest.mark.parametrize(("overlap", "started", "at_once"), [("skip", 2, 1), ("allow", 4, 3), ("queue", 4, 1)])
def test_overlap_says_what_a_tick_does_while_the_last_job_runs(deploy, overlap, started, at_once):
    yard = deploy()
    yard.manager.schedule("slow", "report", {"nap": 150}, every=60, overlap=overlap)
    most = 0
    for _ in range(25):
        yard.advance(10)
        most = max(most, yard.manager.count(status="waiting"))
    assert (yard.manager.count(), most) == (started, at_once)


@pytest.mark.parametrize(("catch_up", "minutes"), [("latest", [50]), ("all", [10, 20, 30, 40, 50]), ("none", [])])
def test_catch_up_says_what_becomes_of_missed_ticks(deploy, ticks, catch_up, minutes):
    yard = deploy()
    set_clock(yard, datetime(2031, 5, 5, 9, 1, tzinfo=UTC))
    yard.manager.schedule("often", "report", cron="*/10 * * * *", catch_up=catch_up)
    be_down_for(yard, 55 * 60)
    assert [tick.minute for tick in ticks] == minutes
    assert yard.manager.schedules()[0].next_run == datetime(2031, 5, 5, 10, tzinfo=UTC)


@pytest.mark.parametrize("timing", [{"every": 60}, {"cron": "* * * * *"}])
def test_catching_up_is_bounded(deploy, ticks, timing):
    yard = deploy()
    set_clock(yard, datetime(2031, 5, 5, 9, 0, 1, tzinfo=UTC))
    yard.manager.schedule("often", "report", catch_up="all", **timing)
    be_down_for(yard, 365 * 86_400)
    assert (len(ticks), ticks == sorted(set(ticks))) == (100, True)


def test_jitter_delays_the_start_and_not_the_tick(deploy, ticks):
    yard = deploy()
    yard.manager.schedule("spread", "report", cron="0 * * * *", jitter=600)
    yard.advance(6 * 3600)
    late = [job.created_at.minute for job in yard.manager.list().items]
    assert ({tick.minute for tick in ticks}, max(late) <= 10, len(set(late)) > 1) == ({0}, True, True)


def test_a_paused_schedule_can_be_triggered_and_makes_up_nothing(deploy, ticks):
    yard = deploy()
    yard.manager.schedule("often", "report", every=60, catch_up="all")
    assert yard.manager.pause_schedule("often").next_run is None
    yard.advance(630)
    assert yard.finish(yard.manager.trigger_schedule("often").id).status == "completed"
    yard.manager.resume_schedule("often")
    yard.advance(20)
    assert len(ticks) == 1
    yard.advance(20)
    yard.manager.unschedule("often")
    yard.advance(600)
    assert (len(ticks), yard.manager.schedules()) == (2, [])


def test_a_deploy_keeps_a_schedules_rhythm_and_stops_one_that_it_removes(deploy, new_app):
    old, new = new_app(), new_app()
    for app, name in [(old, "kept"), (old, "removed"), (new, "kept")]:
        app.schedule(name, "report", every=3600)
    before = deploy(old).manager
    before.schedule("by-hand", "report", every=3600)
    due = {schedule.name: schedule.next_run for schedule in before.schedules()}
    after = deploy(new)
    assert {s.name: s.next_run for s in after.manager.schedules()} == {name: due[name] for name in ("by-hand", "kept")}
    after.advance(3601)
    assert sorted(job.labels["schedule"] for job in after.manager.list().items) == ["by-hand", "kept"]


def test_another_app_of_the_namespace_leaves_a_schedule_alone(deploy, new_app):
    ours, theirs = new_app(), App(builtins=[])
    ours.schedule("nightly", "report", cron="0 3 * * *")
    theirs.workflow("other", state=Report).phase(name="only")(lambda state, ctx: None)
    deploy(ours)
    assert [schedule.name for schedule in deploy(theirs).manager.schedules()] == ["nightly"]


def test_one_in_code_is_changed_only_there(deploy, new_app):
    app = new_app()
    app.schedule("nightly", "report", cron="0 3 * * *")
    manager = deploy(app).manager
    for change in (lambda: manager.unschedule("nightly"), lambda: manager.schedule("nightly", "report", every=5)):
        with pytest.raises(Conflict, match="in code"):
            change()
    manager.pause_schedule("nightly")
    assert deploy(app).manager.schedules()[0].paused


def test_a_tick_that_is_refused_says_why_and_the_next_one_runs(deploy, ticks):
    yard = deploy()
    yard.manager.schedule("often", "report", every=60)

    class Stricter(BaseModel):
        needed: int

    app = App(builtins=[])
    app.workflow("report", state=Stricter).phase(name="write")(lambda state, ctx: None)
    stricter = deploy(app)
    stricter.advance(61)
    assert "needed" in stricter.manager.schedules()[0].error
    again = deploy()
    again.advance(121)
    assert (len(ticks), again.manager.schedules()[0].error) == (1, None)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "either cron= or every="),
        ({"cron": "61 * * * *"}, "Bad minute"),
        ({"cron": "0 0 30 2 *"}, "cannot be used"),
        ({"every": 0}, "number of seconds"),
        ({"every": 5, "timezone": "Mars/Olympus"}, "no time zone"),
        ({"every": 5, "timezone": "../etc"}, "no time zone"),
        ({"every": 5, "overlap": "never"}, "skip, allow, queue"),
        ({"every": 5, "input": {"nap": "long"}}, "nap"),
        ({"every": 5, "priority": "top"}, "priority"),
    ],
)
def test_a_bad_schedule_is_refused_when_it_is_set(workyard, new_app, options, cause):
    with pytest.raises(DefinitionError, match=cause):
        new_app().schedule("bad", "report", **options)
    manager = workyard(new_app()).manager
    with pytest.raises(InvalidInput, match=cause):
        manager.schedule("bad", "report", **options)
    assert manager.schedules() == []


def test_an_unknown_kind_or_name_is_named(workyard, new_app):
    manager = workyard(new_app()).manager
    with pytest.raises(UnknownKind, match="repot"):
        manager.schedule("typo", "repot", every=5)
    with pytest.raises(NotFound, match="typo"):
        manager.trigger_schedule("typo")
