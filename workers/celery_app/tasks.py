"""The Celery task of a phase, and what a worker does with the message of a phase that it lacks."""

import os
import signal
import time
from contextlib import suppress
from functools import cache
from types import FrameType
from typing import Any

from celery import Task
from celery.worker.consumer import Consumer

from workyard.orchestrator.broker.messages import READY_AT
from workyard.schemas.errors import RedisUnavailable
from workyard.store.scripts.workers import reroute
from workyard.workers.celery_app import failures, inline
from workyard.workers.runtime.process_table import ProcessTable
from workyard.workers.runtime.runner import Runner


@cache
def _shield_from_sigterm(processes: ProcessTable, pid: int) -> None:
    """A service manager may signal every process of a worker. A busy child leaves the draining to its parent."""

    def handle(number: int, frame: FrameType | None) -> None:  # not SIG_IGN, which a phase's programs would inherit
        if os.getpid() != pid:  # a fork that a phase made
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        elif not (processes.busy or inline.current()) and callable(billiards):
            billiards(number, frame)

    billiards = signal.signal(signal.SIGTERM, handle)


class PhaseTask(Task):  # type: ignore[misc]
    kind: str
    phase: str
    typing = False
    throws = failures.EXPECTED
    quick = False
    """Whether its latest step in this process took under half a time slice."""

    def run(self, job_id: str, step: int) -> str:
        runner: Runner = self.app.workyard_runner
        if runner.processes.in_child:  # here, since billiard sets its handlers after a child's initializer
            _shield_from_sigterm(runner.processes, os.getpid())
        # The script that commits the step sends the chain's next link, or claims it for this process.
        self.request.chain = None
        began = time.monotonic()
        if run := inline.current():
            claimed, run.claimed = run.claimed, None
            outcome, run.claimed, failure = runner.run(
                self.kind, self.phase, job_id, step, claimed=claimed, may_go_on=run.may_go_on
            )
        else:
            outcome, _, failure = runner.run(self.kind, self.phase, job_id, step)
            runner.counters.flush()
        self.quick = outcome == "committed" and time.monotonic() - began < runner.store.settings.streak / 2
        if failure and outcome == "failed":
            failures.report(*failure)
        return outcome


class RoutingConsumer(Consumer):  # type: ignore[misc]
    """During a deploy, the phase that this worker lacks may be one that others have."""

    def on_unknown_task(self, body: Any, message: Any, exc: Exception) -> None:
        if READY_AT in message.headers:
            with suppress(RedisUnavailable, ValueError, TypeError):
                job_id, step = message.decode()[0]
                if reroute(self.app.workyard_runner.store, job=job_id, step=step):
                    message.ack()
                    return
        super().on_unknown_task(body, message, exc)
