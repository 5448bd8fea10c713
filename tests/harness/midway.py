"""One body as a sync or an async function, and a fault before each of the engine's writes in turn."""

from itertools import count

from workyard import App
from workyard.orchestrator.definitions.catalog import Catalog

FLAVORS = ["sync", "async"]


class _Blocking:
    """The plain `ctx`, for a body that awaits its calls."""

    def __init__(self, ctx):
        self._ctx = ctx

    def __getattr__(self, name):
        async def call(*args, **kwargs):
            return getattr(self._ctx, name)(*args, **kwargs)

        return call


def define(app, flavor, body, **options):
    """Register `async def body(calls, ctx)` as the function "job". `calls` is `ctx.aio`, or `ctx` made awaitable."""

    async def asynchronous(ctx):
        return await body(ctx.aio, ctx)

    def synchronous(ctx):
        try:
            body(_Blocking(ctx), ctx).send(None)
        except StopIteration as done:
            return done.value

    app.function(name="job", **options)(synchronous if flavor == "sync" else asynchronous)
    return app


def new_app():
    return App(builtins=["tool"])


def deploy(yard, app):
    """New code in a new process, which has no journal in memory."""
    old = yard._runner
    old.close()
    yard._runner = type(old)(app, yard._store, old.processes, old.name)
    Catalog(yard._store).publish(app, policy=True)


def at_each_write(yard, start, fault, first=1, stride=1):
    """Yields a job that has met `fault(job_id, token)`, for each write that its steps make."""
    for point in count(first, stride):
        job_id, left = start(), point

        def interrupted(script, job_id=job_id, **arguments):
            nonlocal left
            if arguments.get("job") == job_id and "token" in arguments and (left := left - 1) == 0:
                fault(job_id, arguments["token"])
            return type(yard._store).run(yard._store, script, **arguments)

        yard._store.run = interrupted
        while left > 0 and not yard.manager.status(job_id).final:
            assert yard.work(steps=1) or left <= 0 or yard._skip_to_next_timer()
        del yard._store.run
        if left > 0:
            assert point > first + stride
            return
        yield job_id
