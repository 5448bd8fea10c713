"""Pydantic AI's model requests, tool calls and other units of work, each recorded in the step's journal."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic_ai import RunContext
from pydantic_ai.durable_exec import (
    CapabilityOperationId,
    EventStreamHandlerId,
    ModelRequestId,
    ToolsetGetInstructionsId,
    ToolsetGetToolsId,
    record_durable_unit,
)
from pydantic_ai.exceptions import ModelAPIError, ModelHTTPError
from pydantic_ai.messages import ModelMessagesTypeAdapter

from workyard.orchestrator.definitions.models import Tokens
from workyard.orchestrator.execution.current import current_context, naming_calls, place_of_call
from workyard.orchestrator.execution.framework import Unit
from workyard.orchestrator.execution.identity import canonical, digest
from workyard.orchestrator.llm import faults
from workyard.orchestrator.llm.client import called_event
from workyard.orchestrator.llm.endpoint import SAFE_LIMIT
from workyard.orchestrator.llm.prompts import estimate_tokens
from workyard.schemas.errors import FatalError, PhaseError, TransientError
from workyard.schemas.steps import unswallowed
from workyard.toolbox.event_loop import off_loop
from workyard.workers.kinds.agents.adapters.pydantic_deps import DepsChanges
from workyard.workers.kinds.agents.adapters.replies import broken_off

if TYPE_CHECKING:
    from workyard.orchestrator.execution.context import Context

REPEATABLE = ModelRequestId, EventStreamHandlerId, ToolsetGetToolsId, ToolsetGetInstructionsId
Body = Callable[[], Awaitable[Any]]
_said: ContextVar[list[str]] = ContextVar("said")
_owner: ContextVar[object] = ContextVar("unit_task", default=None)


def is_in_the_units_own_task() -> bool:
    """What its other tasks do comes in any order."""
    with suppress(RuntimeError):  # no loop runs here
        return _owner.get() is asyncio.current_task()
    return False


def say(text: str, *, new_part: bool = False) -> None:
    """Stream text for the running unit, which records it for a replay."""
    ctx = current_context()
    _said.get().append(text := "\n\n" + text if new_part and ctx.framework.has_streamed else text)
    ctx.stream(text)


def identity_of(operation: object, parts: tuple[object, ...]) -> str:
    """Where in the run a unit is. Units of parallel calls begin in any order, so counting them would not do."""
    run = _run_in(parts)
    place = [run.run_id, run.run_step, run.tool_call_id, run.tool_name] if run else parts
    return canonical([place, parts[1] if run and isinstance(operation, CapabilityOperationId) else None])


def _run_in(parts: tuple[object, ...]) -> RunContext[Any] | None:
    return next((part for part in reversed(parts) if isinstance(part, RunContext)), None)


def _deps_in(parts: tuple[object, ...]) -> Any:
    return run.deps if (run := _run_in(parts)) else None


def as_phase_error(error: BaseException) -> PhaseError | None:
    """For a model's error, or for those of several models that were tried in turn."""
    if isinstance(error, ExceptionGroup):
        ours = [as_phase_error(one) for one in error.exceptions]
        return max(ours, key=lambda one: isinstance(one, TransientError)) if all(ours) else None
    if not isinstance(error, ModelAPIError):
        return None
    if not isinstance(error, ModelHTTPError):
        return TransientError(f'Cannot reach the model "{error.model_name}": {error}', code="NETWORK_ERROR")
    classified = faults.as_phase_error(error, error.model_name, [])
    if isinstance(classified, TransientError):
        classified.retry_after = error.retry_after
    return classified


class Units:
    def __init__(self, ctx: "Context") -> None:
        self._ctx = ctx
        self._counts: Counter[str] = Counter()
        self._running: dict[asyncio.Event, str] = {}
        """Each with the unit that it is inside, as those of a tool's own agent are."""
        self._deps = DepsChanges()

    def count(self, what: str) -> int:
        self._counts[what := f"{place_of_call()} {what}"] += 1
        return self._counts[what]

    @asynccontextmanager
    async def finishing_others(self) -> AsyncIterator[None]:
        """Pydantic AI cancels the other calls of a turn when one parks or fails, and they would then run again."""
        try:
            yield
        except BaseException as error:
            beside = [other for other, place in self._running.items() if place == place_of_call()]
            for other in () if isinstance(error, asyncio.CancelledError) else beside:
                await other.wait()
            raise

    async def run(self, name: str, identity: str, body: Body, operation: object = None, parts: Any = ()) -> Any:
        key = f"{digest(identity)}.{self.count(f'{name} {identity}')}"
        async with self.finishing_others():
            unit = off_loop(partial(self._ctx.framework.unit, name, key, repeatable=isinstance(operation, REPEATABLE)))
            if executed := not unit.recorded:
                self._running[ended := asyncio.Event()] = place_of_call()
                try:
                    await self._execute(unit, body, operation, parts)
                finally:
                    del self._running[ended]
                    ended.set()
            else:
                self._deps.replay(_deps_in(parts), unit.entry)
                if "said" in unit.entry:
                    self._ctx.stream(unit.entry["said"])
            record_durable_unit(executed=executed)
            return unit.replay()

    async def _execute(self, unit: Unit, body: Body, operation: object, parts: Any) -> None:
        token, owner = _said.set(said := list[str]()), _owner.set(asyncio.current_task())
        try:
            with naming_calls(lambda: unit.field), self._deps.recording(_deps_in(parts), unit), unswallowed():
                if isinstance(operation, ModelRequestId):
                    result, more = await self._request(body, operation, parts)
                else:
                    result, more = await body(), {}
        except Exception as error:
            off_loop(partial(unit.fail, error))
            raise
        finally:
            _said.reset(token)
            _owner.reset(owner)
        unit.entry |= {"said": "".join(said)} if said else {}
        off_loop(partial(unit.succeed, result, **more))

    async def _request(self, body: Body, operation: ModelRequestId, parts: Any) -> tuple[Any, dict[str, str]]:
        meter, messages, settings, model = self._ctx.framework.meter, parts[1], parts[2] or {}, parts[-1].model
        names = [f"{one.system}:{one.model_name}" for one in getattr(model, "models", [model])]  # of a FallbackModel
        if ":" in (operation.model_id or "") and len(names) == 1:
            names = [str(operation.model_id)]
        choices, limit = [meter.model(names[0])], settings.get("max_tokens")
        estimate = estimate_tokens(ModelMessagesTypeAdapter.dump_json(messages).decode())
        while True:
            grant = off_loop(partial(meter.begin, choices, estimate, lambda _: limit or SAFE_LIMIT, shortest=limit))
            began = time.monotonic()
            try:
                result = await body()
                break
            except Exception as error:
                if not off_loop(partial(meter.after_error, grant, as_phase_error(error) or error, choices)):
                    raise
        duration, response = round(1000 * (time.monotonic() - began)), _response_in(result)
        usage = response.get("usage") or {}
        tokens = Tokens(*(usage.get(f"{way}_tokens") or 0 for way in ("input", "output", "cache_read", "cache_write")))
        pieces = response.get("parts") or ()
        text = "".join(part["content"] for part in pieces if part["part_kind"] == "text")
        calls = [
            {"name": part["tool_name"], "args": part["args"]} for part in pieces if part["part_kind"] == "tool-call"
        ]
        answered = [one for one in names if str(response.get("model_name")).startswith(one.partition(":")[2])]
        name = max(answered, key=len, default=names[0])
        counts = called_event(name, tokens, duration, text, calls) | meter.used(grant, tokens, duration, name)
        if fault := _fault_of(
            response, name, streamed=operation.streaming, limited="max_tokens" in settings and not calls
        ):
            self._ctx.framework.record(**counts)
            raise fault
        return result, counts


def _fault_of(response: dict[str, Any], model: str, *, streamed: bool, limited: bool) -> PhaseError | None:
    """`limited` text is cut where the user asked for that."""
    if response.get("finish_reason") == "length" and not limited:
        message = f'The model "{model}" reached its limit on a reply before it had finished. No tool was called.'
        return FatalError(message, code="MODEL_REPLY_CUT_OFF")
    # Where the provider gave none, Pydantic AI fills in "stop".
    ended = response.get("finish_reason") not in (None, "stop") or (response.get("provider_details") or {}).get(
        "finish_reason"
    )
    return broken_off(model) if streamed and not ended and response.get("state", "complete") == "complete" else None


def _response_in(result: Any) -> dict[str, Any]:
    """A streamed request's result has the response beside its events."""
    found: dict[str, Any] = result.get("response", result)
    return found
