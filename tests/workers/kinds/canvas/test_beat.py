from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest
from celery.schedules import crontab, schedule
from cronsim import CronSim

from tests.harness.stepped import RealYard
from tests.workers.kinds.canvas.conftest import calls
from workyard import App, DefinitionError
from workyard.workers.kinds.canvas.beat import cron_of


def test_beats_entries_become_schedules_that_run_their_tasks(celery, t, server, ledger):
    app = App(builtins=(), celery=celery, beat=True)
    celery.conf.timezone = "Asia/Seoul"
    celery.conf.beat_schedule = {"sums": {"task": "add", "schedule": timedelta(minutes=1), "args": (1, 2)}}
    celery.add_periodic_task(crontab(minute=30, hour=7, day_of_week="mon"), t.echo.s("hi"), name="on Mondays")

    with RealYard(app, server) as yard:
        yard.advance(0)
        weekly, sums = yard.manager.schedules()
        yard.advance(61)
        (job,) = yard.manager.list(labels={"schedule": "sums"}).items

        assert (weekly.name[:11], weekly.cron, weekly.timezone) == ("on-Mondays-", "30 7 * * 1", "Asia/Seoul")
        assert (sums.every, yard.manager.result(job.id).output) == (60, 3)
    assert calls(ledger).count("add") == 1


@pytest.mark.parametrize(
    "fields",
    [
        {"minute": "*/15", "hour": "8-17/2", "day_of_week": "fri-mon"},
        {"minute": 0, "hour": 0, "day_of_month": "2-30/2", "month_of_year": "*/3"},
        {"minute": 0, "hour": 9, "day_of_week": "sun,wed", "day_of_month": "1-7,15-21,29-31"},
    ],
)
def test_a_crontab_ticks_when_celerys_would(celery, fields):
    now = datetime(2030, 1, 1, 0, 0, 1, tzinfo=UTC)
    when = crontab(**fields, app=celery, nowfun=lambda: now)
    for tick in islice(CronSim(cron_of(when), now), 40):
        now += when.remaining_estimate(now)
        assert now == tick


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ({"task": "nope", "schedule": 5}, 'no task "nope"'),
        ({"task": "add", "schedule": schedule(5, relative=True)}, "relative"),
        ({"task": "add", "schedule": crontab(day_of_week=5, day_of_month=13)}, "whole weeks"),
        ({"task": "add", "schedule": 5, "options": {"priority": 1}}, "priority"),
    ],
)
def test_an_entry_that_cannot_be_kept_is_refused_by_name(celery, entry, said):
    celery.conf.beat_schedule = {"odd": entry}
    with pytest.raises(DefinitionError, match=f'"odd" of beat_schedule.*{said}'):
        App(builtins=(), celery=celery, beat=True).workflows["canvas"].describe(None)


def test_beat_needs_a_celery_app():
    with pytest.raises(DefinitionError, match="celery="):
        App(beat=True)
