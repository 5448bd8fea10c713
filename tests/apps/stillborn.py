"""An app whose worker's first child dies as it boots."""

import os

from celery import signals

from tests.apps.faults import app
from tests.harness.ledger import Ledger

__all__ = ["app"]


@signals.worker_process_init.connect
def die_once(**_):
    if not Ledger().read("died at boot"):
        Ledger().write("died at boot")
        os._exit(1)
