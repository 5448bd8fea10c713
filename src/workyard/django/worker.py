"""The project as a worker loads it: `workyard worker --app workyard.django.worker:app`. It also relays the outbox."""

import logging
import threading
import time
from typing import Any

import django
from django.apps import apps
from django.db import connections, router

from workyard.django import outbox
from workyard.django.project import load_app
from workyard.schemas.extras import is_installed

RELAY_INTERVAL = 1

logger = logging.getLogger("workyard")

if not apps.ready:
    django.setup()
app = load_app()


def _relay_for_ever(alias: str) -> None:
    failing = False
    while True:
        tried = 0
        try:
            tried, failing = outbox.relay(alias), False
        except Exception as error:
            if not failing:
                logger.warning('The outbox of database "%s" cannot be relayed, and is tried again: %s', alias, error)
            failing = True
            connections[alias].close()
        time.sleep(0 if tried == outbox.BATCH else RELAY_INTERVAL)


def _start_relays(**_: Any) -> None:
    """In the worker's parent. It may stop at any moment, as a row is deleted only after its job has started."""
    for alias in connections:
        if router.allow_migrate_model(alias, apps.get_model("workyard", "OutboxEntry")):
            threading.Thread(target=_relay_for_ever, args=(alias,), name="workyard-outbox", daemon=True).start()


if is_installed("worker"):
    from celery import signals

    signals.worker_ready.connect(_start_relays, weak=False)
