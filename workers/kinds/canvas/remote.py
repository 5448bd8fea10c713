"""A canvas that the user's own Celery workers run, while its job polls their result backend from a timer."""

from collections.abc import Iterator
from typing import Any

from celery import Celery, states
from celery.backends.base import DisabledBackend
from celery.backends.rpc import RPCBackend
from celery.exceptions import ImproperlyConfigured

from workyard.orchestrator.definitions.workflow import Finish, Goto
from workyard.orchestrator.execution.context import Context
from workyard.orchestrator.execution.task_calls import ReportedError
from workyard.schemas.errors import ConfigurationError, FatalError, TransientError
from workyard.toolbox.exits import describe
from workyard.workers.kinds.canvas import failures, wire

FIRST_PAUSE = 0.2
LONGEST_PAUSE = 5


def check_remote(app: Celery) -> None:
    if app.conf.task_always_eager or isinstance(app.backend, DisabledBackend | RPCBackend):
        raise ConfigurationError(
            "remote=True needs a result backend that any process can read, so not rpc://, and no task_always_eager."
        )


def advance(app: Celery, remote: dict[str, Any], ctx: Context) -> Goto | Finish:
    """`remote` is the job's state: the `canvas`, and once that is sent its `result`, `sent_at` and `pause`."""
    if "result" not in remote or _retried_since(ctx, remote["sent_at"]):
        if not ctx.job().parent_id:  # or any producer could send those workers any message
            raise FatalError("Only ctx.call_task can run a task remotely.", code="UNSUPPORTED_CANVAS")
        remote |= {"sent_at": ctx.now().timestamp(), "result": _send(app, remote["canvas"]), "pause": FIRST_PAUSE}
        return Goto(ctx.phase, after=FIRST_PAUSE)
    try:
        metas = {task_id: app.backend.get_task_meta(task_id, cache=False) for task_id in _ids(remote["result"])}
    except Exception as error:  # their backend is down, and the task may well be running
        ctx.log("The result backend cannot be read", cause=describe(error))
        return Goto(ctx.phase, after=LONGEST_PAUSE)
    # An earlier link counts too, since old workers leave the rest of a failed chain pending.
    for task_id, meta in metas.items():
        if meta["status"] in states.PROPAGATE_STATES:
            failures.keep(ctx, raised := meta["result"], task_id)
            raise ReportedError(f"The remote task {task_id} raised {describe(raised)}", code=failures.TASK_FAILED)
    if all(metas[task_id]["status"] == states.SUCCESS for task_id in _ids(remote["result"], parents=False)):
        return Finish(wire.encode(_value(remote["result"], metas)))
    remote["pause"] = min(LONGEST_PAUSE, 1.5 * remote["pause"])
    return Goto(ctx.phase, after=remote["pause"])


def _retried_since(ctx: Context, sent_at: float) -> bool:
    return any(e.error_code == failures.TASK_FAILED and e.timestamp.timestamp() > sent_at for e in ctx.errors())


def _send(app: Celery, canvas: dict[str, Any]) -> Any:
    signature = app.signature(_completed(wire.decode(canvas)))
    try:
        return wire.encode(signature.apply_async().as_tuple())
    except (TypeError, ValueError, ImproperlyConfigured):
        raise
    except Exception as error:
        raise TransientError(f"The task could not be sent: {describe(error)}", code="NETWORK_ERROR") from error


def _completed(given: Any) -> Any:
    """With the fields that were left out for being empty, and told to keep every result."""
    if isinstance(given, list):
        return list(map(_completed, given))
    signature = (
        {"args": [], "kwargs": {}, "options": {}, "immutable": False} | given | {"subtask_type": wire.type_of(given)}
    )
    kind, kwargs, options = signature["subtask_type"], signature["kwargs"], signature["options"]
    kwargs |= {name: _completed(kwargs[name]) for name in wire.PARTS.get(kind, ())}
    options |= {name: _completed(options[name]) for name in ("link", "link_error") if name in options}
    options |= {} if kind in ("chain", "group", "chord") else {"ignore_result": False}
    return signature


def _ids(result: Any, *, parents: bool = True) -> Iterator[str]:
    """Of the tasks in what `as_tuple` gave: ((id, parent), members or None)."""
    (task_id, parent), members = result
    if parent and parents:
        yield from _ids(parent)
    if members is None:
        yield task_id
    for member in members or ():
        yield from _ids(member, parents=parents)


def _value(result: Any, metas: dict[str, Any]) -> Any:
    (task_id, _), members = result
    return metas[task_id]["result"] if members is None else [_value(member, metas) for member in members]
