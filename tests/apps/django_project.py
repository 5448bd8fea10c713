"""Tests of workyard.django on SQLite, which tests/workyard/test_django.py runs in a process of their own."""

from datetime import date
from io import StringIO

import django
import pytest
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import connection, transaction
from django.test import TestCase, override_settings
from django.utils import timezone
from pydantic import BaseModel, SecretStr

from tests.apps.celery_tasks import make_celery
from tests.harness.stepped import RealYard
from workyard import App, Context, InvalidInput
from workyard.django import get_manager, load_app, project, relay, start_on_commit


class Login(BaseModel):
    day: date
    token: SecretStr


@pytest.fixture(scope="module", autouse=True)
def _project(tmp_path_factory):
    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": tmp_path_factory.mktemp("db") / "db"}
    settings.configure(INSTALLED_APPS=["workyard.django"], DATABASES={"default": database}, WORKYARD={"BUILTINS": []})
    django.setup()
    call_command("migrate", verbosity=0)
    app = load_app()

    @app.tool
    def note() -> bool:
        with transaction.atomic():
            return True

    @app.function
    def login(given: Login) -> list:
        return [given.day.year, given.token.get_secret_value()]

    @app.function
    def calling(ctx: Context, atomic: bool) -> bool:
        if not atomic:
            return ctx.call(note)
        with transaction.atomic():
            return ctx.call(note)

    @app.function
    def query() -> None:
        connection.ensure_connection()


@pytest.fixture
def rows():
    from workyard.django.models import OutboxEntry

    yield OutboxEntry.objects
    OutboxEntry.objects.all().delete()


@pytest.fixture
def yard(server):
    with override_settings(WORKYARD={"REDIS_URL": server.url}), RealYard(load_app(), server) as yard:
        yield yard
        get_manager().close()


def test_a_job_starts_at_the_commit_with_its_input_whole(yard, rows):
    with transaction.atomic():
        key = start_on_commit("login", {"given": {"day": date(2030, 1, 2), "token": SecretStr("s")}}, labels={"a": "b"})
        assert not yard.manager.list().items

    job = yard.manager.find(key)
    assert (yard.finish(job.id).output, job.labels, rows.count()) == ([2030, "s"], {"a": "b"}, 0)


def test_a_model_keeps_its_secret_in_the_outbox(yard):
    class Given(BaseModel):
        given: Login

    key = start_on_commit("login", Given(given=Login(day=date(2031, 1, 2), token="t")))
    assert yard.finish(yard.manager.find(key).id).output == [2031, "t"]


def test_nothing_starts_from_a_block_that_is_rolled_back(yard, rows):
    with transaction.atomic():
        kept = start_on_commit("query")
        with transaction.atomic():
            start_on_commit("query")
            transaction.set_rollback(True)

    assert relay() == 0
    assert [job.id for job in yard.manager.list().items] == [yard.manager.find(kept).id]


def test_a_row_that_is_relayed_twice_starts_one_job(yard, server, rows):
    server.kill()
    start_on_commit("query")
    server.start()
    row = rows.get()

    assert relay() == 1
    row.save()  # as if the relay had died before it deleted the row
    assert (relay(), rows.count(), len(yard.manager.list().items)) == (1, 0, 1)


def test_a_refused_start_stays_with_its_cause_until_a_deploy_brings_its_kind(yard, server, rows, ledger):
    with make_celery(server.url) as celery:
        key = start_on_commit(celery.tasks["add"].s(1, 2))
        call_command("workyard", "outbox", stdout=(shown := StringIO()))
        assert 'There is no kind "canvas"' in shown.getvalue()
        assert relay() == 0

        rows.update(due_at=timezone.now())
        with RealYard(App(builtins=(), celery=celery), server) as deployed:
            relay()
            assert deployed.finish(deployed.manager.find(key).id).output == 3


@pytest.mark.parametrize(
    "given", [{"input": {"x": object()}}, {"input": [1]}, {"priority": "top"}, {"labels": {"a": 1}}]
)
def test_a_bad_request_is_refused_inside_the_transaction(yard, rows, given):
    with pytest.raises(InvalidInput):
        start_on_commit("query", **given)
    assert not rows.count()


def test_a_recorded_call_inside_atomic_is_refused(yard):
    assert yard.run("calling", {"atomic": True}).error.code == "CALL_INSIDE_ATOMIC"
    assert yard.run("calling", {"atomic": False}).output is True


def test_a_step_closes_its_stale_connection(yard):
    assert yard.run("query").status == "completed"
    assert connection.connection is None


class TestInsideDjangosOwnTransaction(TestCase):
    @pytest.fixture(autouse=True)
    def _yard(self, yard):
        self.yard = yard

    def test_its_blocks_do_not_count(self):
        assert self.yard.run("calling", {"atomic": False}).output is True
        assert connection.connection is not None


@pytest.mark.parametrize(("given", "said"), [({"REDIS": "x"}, "no key 'REDIS'"), ({"LEASE": -1}, "WORKYARD_LEASE")])
def test_a_wrong_setting_is_named(given, said):
    with override_settings(WORKYARD=given), pytest.raises(ImproperlyConfigured, match=said):
        project.read_settings()


def test_the_migration_matches_the_model():
    call_command("makemigrations", "--check", "--dry-run", verbosity=0)
