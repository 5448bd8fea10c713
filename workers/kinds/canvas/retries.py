"""The retry that a task asks for. A task that has made calls of `ctx` stays in its step, which has their journal."""

from collections.abc import Callable
from typing import Any, NoReturn

from workyard.orchestrator.execution.context import Context
from workyard.orchestrator.execution.current import naming_calls
from workyard.schemas.errors import TransientError
from workyard.schemas.retries import Retry
from workyard.toolbox.exits import describe
from workyard.workers.celery_app.user_tasks import Attempt
from workyard.workers.kinds.canvas import wire
from workyard.workers.kinds.canvas.plan import Node, make_plan

_OPTIONS = ("queue", "countdown", "eta", "expires", "time_limit", "soft_time_limit", "retries", "headers")
_SENDING = ("options", "eta", "expires")


class TaskRetry(TransientError):
    code = "TASK_RETRY"


AS_THE_TASK_ASKS = Retry(10**9, backoff=0, on=TaskRetry)


def sent_again(call: Node, signature: Any) -> Node:
    """The call that `self.retry` asks for. It has no queue yet."""
    options = {name: value for name in _OPTIONS if (value := signature.options.get(name)) not in (None, {})}
    (again,) = make_plan(wire.canvas_input(dict(signature, options=options))["canvas"])
    kept = {name: value for name, value in call.get("options", {}).items() if name not in _OPTIONS}
    same = {name: value for name, value in call.items() if name not in ("args", "kwargs", "queue", *_SENDING)}
    return same | again | {"options": kept | again["options"]}


def restore(ctx: Context, call: Node) -> None:
    """A retry within a step commits no state, so the journal has its count and its other options."""
    if latest := ctx.framework.kept("retry"):
        for name in _SENDING:
            call.pop(name, None)
        call |= latest


def can_replay(ctx: Context, call: Node, again: Node, queue: str, attempt: Attempt) -> bool:
    if any((call.get(name) or None) != (again.get(name) or None) for name in ("args", "kwargs")):
        why = "with other arguments"
    elif queue != call["queue"]:
        why = "on another queue"
    elif isinstance(attempt.value, Exception) and (undo := ctx.framework.call_made_for(attempt.value)):
        why = f'after an `except` or `finally` block had made the call "{undo}"'
    else:
        return True
    ctx.note(f"{attempt.task.name} was retried {why}, so all of its calls were made anew.")
    return False


def retry_in_step(ctx: Context, again: Node, attempt: Attempt, delay: Callable[[], float | None]) -> NoReturn:
    raised = attempt.value if isinstance(attempt.value, Exception) else None
    cause = getattr(raised, "exc", None)
    error = TaskRetry(
        f"{attempt.task.name} asked for a retry{f' after {describe(cause)}' if cause else ''}. "
        "Its finished calls are replayed. A tool that it polls needs idempotent=True."
    )
    error.__cause__ = raised  # which says whose error it was, so that this call runs again
    ctx.framework.repeat_harmless_calls_after(error)
    with naming_calls(lambda: f"retry {again['options'].get('retries')}"):
        error.retry_after = delay()
    ctx.framework.keep("retry", {name: again[name] for name in _SENDING if name in again})
    raise error
