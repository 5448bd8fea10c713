"""`app.on_end`: a function that is given each job that ends in some way. It is a kind, so it runs durably."""

import inspect
import json
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import BaseModel

from workyard.orchestrator.client.job_reader import job_from_record
from workyard.orchestrator.client.start_request import IN_END_HOOK, kind_name
from workyard.orchestrator.definitions.workflow import Finish, PhaseFunction
from workyard.schemas.errors import DefinitionError
from workyard.schemas.jobs import FINAL_STATUSES


class Ended(BaseModel):
    record: str
    """The job's record as it ended, since the job may have been retried or removed by now."""


def describe_hook(name: str, queue: str, status: str | Iterable[str] | None, kind: Any) -> dict[str, Any]:
    """As the script that ends a job reads it."""
    statuses = FINAL_STATUSES if status is None else [status] if isinstance(status, str) else list(status)
    if not statuses or set(statuses) - set(FINAL_STATUSES):
        raise DefinitionError(f"on_end's status must be among {', '.join(FINAL_STATUSES)}, not {status!r}.")
    kinds = [] if kind is None else [kind] if isinstance(kind, str) or callable(kind) else list(kind)
    only = {"kinds": dict.fromkeys(map(kind_name, kinds), True)} if kinds else {}
    return {"name": name, "queue": queue, "statuses": dict.fromkeys(statuses, True)} | only


def hook_phase(function: Callable[..., Any]) -> PhaseFunction:
    signature = inspect.signature(function)
    try:
        signature.bind(*["job", "ctx"][: (count := 1 + ("ctx" in signature.parameters))])
    except TypeError:
        raise DefinitionError("The function of on_end must take (job) or (job, ctx).") from None

    async def finish_later(value: Awaitable[Any]) -> Finish:
        with _marked():
            await value
        return Finish(None)

    def run(state: Ended, ctx: Any) -> Any:
        with _marked():
            value = function(*[job_from_record(json.loads(state.record), ctx.settings), ctx][:count])
        return finish_later(value) if inspect.isawaitable(value) else Finish(None)

    return run


@contextmanager
def _marked() -> Iterator[None]:
    token = IN_END_HOOK.set(True)
    try:
        yield
    finally:
        IN_END_HOOK.reset(token)
