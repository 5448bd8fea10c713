"""Runs a table of utterances through chat, with no model: `python -m tests.orchestrator.chat.table FILE`.

A line is a label, a tab and a message, in which `\\n` is a line break. Each message arrives in a conversation of its
own that has started three jobs, in this order. `{report}`, `{login}` and `{weather}` stand for their ids.

    report    "Write the quarterly sales report"    completed
    login     "Draw the login flow"                 unfinished
    weather   "What is the weather in Seoul?"       unfinished, and the one last talked about

The labels are `status`, `result`, `list` and `none`; `start`, or `diagram` or `agent` to check the kind too; and
`cancel`. `cancel:login` must cancel just that job, and `cancel:` must cancel nothing, as when it has to ask which.
"""

import sys
import uuid
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from tests.apps.chat import app
from tests.harness.server import Server
from tests.harness.stepped import RealYard
from workyard.orchestrator.chat.history import History
from workyard.workers.runtime.logs import configure_logs

REQUESTS = {
    "report": "Write the quarterly sales report",
    "login": "Draw the login flow",
    "weather": "What is the weather in Seoul?",
}


class Trial(NamedTuple):
    label: str
    text: str
    names: set[str]
    """Every label that fits what chat did."""
    canceled: str
    reply: str

    @property
    def right(self):
        return self.label in self.names

    @property
    def canceled_by_mistake(self):
        return bool(self.canceled) and self.label not in ("cancel", f"cancel:{self.canceled}")


def read_table(path):
    lines = Path(path).read_text("utf-8").splitlines()
    return [tuple(line.split("\t", 1)) for line in lines if line.strip() and not line.startswith("#")]


def set_scene(yard, conversation):
    ids = {}
    for name, request in REQUESTS.items():
        (ids[name],) = yard.manager.handle(request, conversation=conversation).job_ids
        if name == "report":
            yard.work()
    return ids


def with_ids(text, ids):
    for name, job_id in ids.items():
        text = text.replace(f"{{{name}}}", job_id[:8])
    return text.replace("\\n", "\n")


def try_out(yard, label, text):
    manager, conversation = yard.manager, uuid.uuid4().hex
    ids = set_scene(yard, conversation)
    reply = manager.handle(with_ids(text, ids), conversation=conversation)
    canceled = ",".join(name for name, job_id in ids.items() if manager.status(job_id).status == "canceled")
    intent = reply.intent or History(manager._store, conversation).read()[-1].asks or "none"
    names = {intent}
    if intent == "start":
        names |= {manager.status(job_id).kind for job_id in reply.job_ids}
    if intent == "cancel":
        names.add(f"cancel:{canceled}")
    for job_id in (*ids.values(), *reply.job_ids):
        manager.cancel(job_id)
    return Trial(label, text, names, canceled, reply.text)


def main(path):
    configure_logs("warning")
    with closing(Server()) as server, RealYard(app, server) as yard:
        trials = [try_out(yard, *row) for row in read_table(path)]
    for trial in trials:
        if not trial.right or trial.canceled_by_mistake:
            print(f"{trial.text}\n    wanted {trial.label}, got {max(trial.names, key=len)}: {trial.reply!r}")
    right, mistakes = sum(trial.right for trial in trials), sum(trial.canceled_by_mistake for trial in trials)
    print(f"{right} of {len(trials)} right ({right / len(trials):.0%}); {mistakes} canceled a job by mistake")
    return int(mistakes > 0 or right < 0.9 * len(trials))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
