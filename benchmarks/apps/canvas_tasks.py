"""One set of Celery tasks, for Celery's workers (`app`) and for Workyard's (`yard`)."""

import json
import os

import redis
from celery import chain, chord, signals

from benchmarks.apps import storm_celery
from benchmarks.apps import storm_work as work
from benchmarks.apps.celery_peer import make_celery
from benchmarks.apps.shape import DONE, PHASES, STATE
from tests.harness.ledger import Ledger
from workyard import App

URL, TUNING = "CANVAS_REDIS_URL", "CANVAS_TUNING"
PARTS = 3


def make_app(url, tuning):
    """`tuning` is "speed", with no results and no ack emulation, or "faults", with `acks_late` and chords."""
    if tuning == "speed":
        app = make_celery(url, results=False, broker_transport_options={"ack_emulation": False})
    else:
        app = storm_celery.make_app(url)
        app.conf.update(result_backend=app.conf.broker_url, task_ignore_result=False)
    client = redis.Redis.from_url(url)

    @app.task(name="count", shared=False)
    def count(state):
        state["count"] += 1
        if state["count"] == PHASES:
            client.rpush(DONE, json.dumps(state))
        return state

    @app.task(name="stage", shared=False)
    def stage(given):
        """Also the chord's body, which is given a state by each part."""
        state = given[0] | {"parts": [part["part"] for part in given]} if isinstance(given, list) else given
        with work.running(state["name"], state["trail"], state["pause"]):
            return state

    @app.task(name="part", shared=False)
    def part(state, number):
        with work.running(f"{state['name']}/{number}", [], state["pause"]):
            return state | {"part": number}

    return app


def five_tasks(app):
    count = app.tasks["count"]
    return chain(count.s(STATE), *(count.s() for _ in range(PHASES - 1)))


def with_a_chord(app, order):
    stage, part = app.tasks["stage"], app.tasks["part"]
    return chain(stage.s(order | {"trail": []}), chord([part.s(n) for n in range(PARTS)], stage.s()), stage.s())


def _note_commit(sender, result, **_):
    """Celery has stored the result and sent what follows."""
    if sender.name == "stage":
        Ledger().write("commit", job=result["name"], step=len(result["trail"]))


def __getattr__(name):
    if name not in ("app", "yard"):
        raise AttributeError(name)
    if name == "yard":
        return App(builtins=(), celery=make_app(os.environ[URL], "speed"))
    if os.environ[TUNING] == "faults":
        signals.task_success.connect(_note_commit)
    return globals().setdefault("app", make_app(os.environ[URL], os.environ[TUNING]))
