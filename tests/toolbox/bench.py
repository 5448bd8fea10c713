"""An app that a test fills with tools and phases, on a real server with a worker that moves only when told to."""

import json

import psutil
from pydantic import BaseModel

from tests.harness.stepped import RealYard
from workyard import App, Finish
from workyard.orchestrator.definitions.catalog import Catalog

LEASE = 300
"""Nothing renews a lease here, so it must outlast any test."""


class Blank(BaseModel):
    pass


class Bench(RealYard):
    def __init__(self, server, **settings):
        self.app = App(builtins=["tool"])
        self.server = server
        self.ran = []
        """The `tag` of each call of a tool from `add`."""
        super().__init__(self.app, server, lease=LEASE, **settings)

    def add(self, name, during=None, **options):
        """A tool that takes a `tag` and a `key`, and returns its tag after `during(tag, ctx)`."""

        def tool(ctx, tag: str = name, key: str | None = None) -> str:
            self.ran.append(tag)
            if during:
                during(tag, ctx)
            return tag

        self.app.tool(name=name, **options)(tool)

    def queue(self, tool, /, **args):
        self._publish()
        return self.manager.start("tool", {"tool": tool, "args": args}).id

    def call(self, tool, /, **args):
        job = self.queue(tool, **args)
        self.work()
        return job

    def phase(self, function):
        """Start a job whose output is `function(ctx)`."""
        kind = f"kind{len(self.app.workflows)}"
        self.app.workflow(kind, state=Blank).phase(name="only")(lambda state, ctx: Finish(function(ctx)))
        self._publish()
        return self.start(kind).id

    def give_key(self, job, key):
        name = self._store.key("job", job)
        self.server.client.hset(
            name, "record", json.dumps(json.loads(self.server.client.hget(name, "record")) | {"key": key})
        )

    def reply(self, job, choice, **options):
        """Answer, and do not work on."""
        self.manager.answer(job, self.question(job).id, choice, **options)

    def retry(self, job):
        self.manager.retry(job)
        self.work()

    def pass_time(self, seconds):
        """Let whatever is due happen, and do not work on."""
        self._pass_time(seconds)

    def lose_lease(self):
        """From inside a tool or a phase: to the fleet, its worker has died."""
        self._pass_time(LEASE + 1)

    def status(self, job):
        return self.manager.status(job).status

    def question(self, job):
        return self.manager.status(job).question

    def error(self, job):
        return self.manager.status(job).error

    def output(self, job):
        assert self.status(job) == "completed", self.manager.status(job)
        return self.manager.result(job).output

    def events(self, job, event_type):
        return [event.data for event in self.manager.events(job) if event.type == event_type]

    def use(self, name):
        inventory = self.manager.tools()
        return next(use for use in inventory.groups + inventory.tools if use.name == name)

    def holders(self, name):
        return [(holder.job_id, holder.state) for holder in self.use(name).holders]

    def leftovers(self):
        return leftovers(self.server)

    def _publish(self):
        Catalog(self._store).publish(self.app)
        for name, (profile, _) in list(self._hosts._hosts.items()):
            if profile.definitions.keys() != self.app.workflows.keys():
                self._hosts.add(name, profile.slots)


def leftovers(server):
    """Every key of a ticket, a holder or a line."""
    return [key for key in server.client.keys("*:toolbox:*") if key.split(":")[2] not in ("sequence", "rate", "turns")]


def messages(server):
    keys = server.client.keys("*:broker:*")
    return sum(server.client.llen(key) for key in keys if server.client.type(key) == "list")


def is_gone(pid):
    """Whether a process can run no more code. One that was killed may take a moment to be reaped."""
    try:
        process = psutil.Process(pid)
        return process.status() == psutil.STATUS_ZOMBIE or not process.cmdline()
    except psutil.NoSuchProcess:
        return True


def raising(*errors):
    """For `during`: raise each of these in turn, and then nothing."""
    left = list(errors)

    def during(tag, ctx):
        if left:
            raise left.pop(0)

    return during
