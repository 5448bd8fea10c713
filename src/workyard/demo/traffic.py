"""The customers of `workyard demo --web`."""

import random
import time
from collections.abc import Generator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from workyard.demo.company import app
from workyard.demo.stage import check_processes, own_fleet
from workyard.managers import GeneralManager
from workyard.schemas.errors import Conflict, NotFound

APP = "workyard.demo.company:app"
HOSTS = {"gpu-a": "gpu=0,1,2,3", "gpu-b": "gpu=0,1"}
TENANTS = ("acme", "acme", "acme", "globex", "initech")
DATASETS = ("support tickets", "product photos", "contracts", "call transcripts", "invoices")
REPORTS = ("Revenue by region", "Churn this quarter", "Open tickets", "Stock levels")
TIME_TO_PAY = timedelta(seconds=20)
MOST_WAITING = 6
MOMENT = 0.5


def keep_busy(port: int) -> Generator[None]:
    """Yields twice a second, for as long as it is asked."""
    pool = ["--pool", "threads", "--concurrency", "10"]
    workers = [["worker", *pool, "--host", host, "--slots", slots] for host, slots in HOSTS.items()]
    with own_fleet(app, APP, [*workers, ["serve", "--port", str(port)]]) as (manager, processes):
        while True:
            check_processes(processes, manager.settings.home)
            visit(manager)
            yield
            time.sleep(MOMENT)


def visit(manager: GeneralManager) -> None:
    labels, order = {"tenant": random.choice(TENANTS)}, f"Order {random.randint(10_000, 99_999)}"

    def wanted(kind: str, chance: float) -> bool:
        """A paused kind builds up only a short backlog."""
        return random.random() < chance and manager.count(kind=kind, status=["queued", "waiting_lock"]) < MOST_WAITING

    if wanted("finetune", 0.14):
        job_input = {"dataset": f"Fine-tune on {random.choice(DATASETS)}", "gpus": random.choice([1, 1, 1, 2])}
        manager.start("finetune", job_input, labels=labels)
    if wanted("report", 0.3):
        manager.start("report", {"title": random.choice(REPORTS)}, labels=labels)
    if wanted("checkout", 0.1):
        manager.start("checkout", {"order": order}, labels=labels)
    if wanted("refunding", 0.2) and not manager.count(
        kind="refunding", status=["queued", "running", "waiting_confirm"]
    ):
        manager.start("refunding", {"order": order, "amount": f"{random.randint(20, 400)}.90"}, labels=labels)
    for job in manager.list(kind="checkout", status="waiting", until=datetime.now(UTC) - TIME_TO_PAY).items:
        with suppress(Conflict, NotFound):  # someone has just canceled it
            manager.send(job.id, "paid", idempotency_key="paid")
