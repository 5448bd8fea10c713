"""The shop on Postgres, with its web process, a worker of ours and an ordinary Celery worker."""

import signal
import socket
import sys
from contextlib import ExitStack, suppress

import httpx
import psycopg
import pytest

from benchmarks.postgres import Postgres, find_postgres
from tests.harness.fleet import ROOT
from tests.harness.ledger import until
from tests.harness.server import free_port

SHOP = ROOT / "examples/django_shop"
MANAGE = [sys.executable, SHOP / "manage.py"]


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


@pytest.mark.slow
@pytest.mark.skipif(not find_postgres(), reason="needs Postgres")
def test_each_order_is_fulfilled_once_though_the_web_process_dies_between_commit_and_relay(fleet, server):
    fleet, port = fleet(), free_port()
    with ExitStack() as stack:
        postgres = Postgres(stack, synchronous_commit=True)
        sql = stack.enter_context(psycopg.connect(postgres.url, autocommit=True))
        del fleet.env["WORKYARD_REDIS_URL"]  # the project's settings must be what says it
        fleet.env |= {"PGHOST": sql.info.host, "PGUSER": sql.info.user, "PGDATABASE": sql.info.dbname}
        fleet.env |= {"SHOP_WORKYARD_URL": fleet.server.url, "PYTHONPATH": str(SHOP)}
        fleet.env["SHOP_CELERY_URL"] = server.url.replace("unix://", "redis+socket://")
        assert fleet.spawn([*MANAGE, "migrate"]).popen.wait() == 0
        fleet.spawn([sys.executable, "-m", "celery", "-A", "shop", "worker", "-c1", "--without-mingle"])
        web = fleet.spawn([*MANAGE, "runserver", "--noreload", f"127.0.0.1:{port}"])
        until(lambda: is_listening(port), "the web process")

        def order(cents, timeout):
            data = {"email": "a@example.com", "cents": cents}
            return httpx.post(f"http://127.0.0.1:{port}/orders", data=data, timeout=timeout, trust_env=False)

        def outbox():
            return sql.execute("SELECT count(*) FROM workyard_outbox").fetchone()[0]

        # With Redis down, an order is still taken.
        fleet.server.kill()
        assert order(1000, 30).status_code == 201
        fleet.server.start()
        # A frozen Redis holds the web process between its commit and its relay, where it is killed.
        fleet.server.process.send_signal(signal.SIGSTOP)
        with pytest.raises(httpx.TimeoutException):
            order(2000, 0.5)
        until(lambda: outbox() == 2, "the commit")
        web.kill()
        fleet.server.process.send_signal(signal.SIGCONT)
        assert not fleet.manager.list().items

        fleet.wait_for_worker(fleet.spawn([*MANAGE, "workyard", "worker", "--concurrency", "1"]))
        until(lambda: outbox() == 0, "the worker to relay")
        results = [fleet.manager.result(job.id, timeout=60) for job in fleet.manager.list(kind="fulfil").items]

        assert sorted(r.output for r in results) == ["Sent: Order 1: 12.00 with tax", "Sent: Order 2: 24.00 with tax"]
        assert sql.execute("SELECT status, emails_sent FROM orders_order").fetchall() == [("paid", 1)] * 2
