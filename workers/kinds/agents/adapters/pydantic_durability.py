"""Workyard as an engine of Pydantic AI's `durable_exec`."""

import functools
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from pydantic_ai import Agent
from pydantic_ai.durable_exec import (
    JSON_CODEC,
    BaseDurabilityCapability,
    DurabilityEngineSpec,
    DurableOperationId,
    ExternalEventError,
    ExternalEventWaiter,
    JournalCallableOperationBackend,
    RoleBasedOperationConfig,
    conversation_id_from_run_id,
    durable_unit_scope,
    replay_scope,
)

from workyard.orchestrator.execution.current import place_of_call
from workyard.orchestrator.execution.identity import canonical, digest
from workyard.schemas.errors import FatalError, WaitTimeout
from workyard.schemas.steps import Interrupt
from workyard.workers.kinds.agents.adapters.pydantic_units import Units, identity_of, is_in_the_units_own_task

if TYPE_CHECKING:
    from workyard.orchestrator.execution.context import Context


class _Run:
    def __init__(self, ctx: "Context") -> None:
        self.ctx, self.units = ctx, Units(ctx)


_run: ContextVar[_Run] = ContextVar("pydantic_run")


@contextmanager
def durable_run(ctx: "Context") -> Iterator[None]:
    _include_other_agents()
    token = _run.set(_Run(ctx))
    try:
        with replay_scope():
            yield
    finally:
        _run.reset(token)


class _Backend(JournalCallableOperationBackend[dict[str, Any]]):
    async def execute(
        self,
        *,
        operation_id: DurableOperationId,
        name: str,
        body: Callable[[], Awaitable[object]],
        cache_key: tuple[object, ...],
        config: dict[str, Any],
    ) -> object:
        return await _run.get().units.run(name, identity_of(operation_id, cache_key), body, operation_id, cache_key)

    def execution_attempt(self) -> int:
        return _run.get().ctx.attempt


class _Signals(ExternalEventWaiter):
    """A wait's token is the name of the signal that ends it."""

    async def wait(self, name: str, *, ask: Callable[[str], Awaitable[Any]], timeout: timedelta | None) -> Any:
        run = _run.get()
        token = f"event_{digest(run.ctx.job_id, place_of_call(), name, str(run.units.count(f'wait {name}')))}"

        async def asking() -> Any:
            with durable_unit_scope():
                return await ask(token)

        if (answer := await run.units.run(f"ask {name}", token, asking)) is not None:
            return answer
        try:
            async with run.units.finishing_others():
                return await run.ctx.aio.receive(token, timeout.total_seconds() if timeout is not None else None)
        except WaitTimeout as error:
            raise ExternalEventError(f"Nobody answered {name} in time.") from error


class WorkyardDurability(BaseDurabilityCapability[Any]):
    engine_spec = DurabilityEngineSpec(
        engine_name="Workyard",
        durable_unit_noun="call",
        durable_container_noun="job",
        codec=JSON_CODEC,
        serialization_failure=lambda error: FatalError(f"A result is not JSON: {error}", code="INVALID_RESULT"),
        toolset_lifecycles={"function": "enter-always", "mcp": "enter-in-durable-unit", "dynamic": "enter-never"},
        unsupported_runtime_toolset_kinds=frozenset({"function", "mcp", "dynamic"}),
        control_flow_error_types=(Interrupt,),
    )

    asked = ""
    """For a run that is known by what it was asked, and not only by its turn."""

    @property
    def in_durable_context(self) -> bool:
        return _run.get(None) is not None and not self.in_durable_unit

    def get_durable_operation_backend(self) -> _Backend:
        config = RoleBasedOperationConfig[dict[str, Any]](model={}, event={}, capability={}, tool={})
        return _Backend(agent_name=self.name, default_model_id=self.default_model_id, config=config)

    def get_default_run_id(self) -> str | None:
        run = _run.get(None)
        return f"{run.ctx.job_id}:{place_of_call()}:{self.asked}{run.units.count(f'run{self.asked}')}" if run else None

    def get_default_conversation_id(self, run_id: str) -> str | None:
        return conversation_id_from_run_id(run_id) if self.in_durable_context else None

    async def get_run_start_time(self, run_id: str) -> datetime | None:
        return await _run.get().ctx.aio.now() if self.in_durable_context else None

    async def durable_sleep(self, seconds: float) -> None:
        async with _run.get().units.finishing_others():
            await _run.get().ctx.aio.sleep(max(seconds, 0))

    def external_event_waiter(self) -> ExternalEventWaiter:
        return _Signals()


class _Nested(WorkyardDurability):
    """For an agent that a tool runs. The tool may park, and so its agent's calls need entries of their own."""

    @property
    def in_durable_unit(self) -> bool:
        return place_of_call() != self.place

    place = ""


def _what_is_asked(agent: Agent[Any, Any], args: tuple[Any, ...], options: dict[str, Any]) -> str:
    history = [getattr(part, "content", None) for one in options.get("message_history") or () for part in one.parts]
    given = [options.get(name) for name in ("user_prompt", "instructions", "deps")]
    return digest(canonical([agent.name, args, given, history])) + ":"


@functools.cache
def _include_other_agents() -> None:
    """An agent that ours runs has no say in its capabilities. Outside such a job, `iter` does just what it did."""
    plain = Agent.iter

    @functools.wraps(plain)
    def with_durability(agent: Agent[Any, Any], *args: Any, **options: Any) -> Any:
        given = options.get("capabilities") or ()
        has_one = any(isinstance(one, BaseDurabilityCapability) for one in given)
        if _run.get(None) and not (has_one or WorkyardDurability.from_agent(agent)):
            nested = _Nested(name=agent.name or "agent")
            nested.place, options["capabilities"] = place_of_call(), [*given, nested]
            nested.asked = "" if is_in_the_units_own_task() else _what_is_asked(agent, args, options)
        return plain(agent, *args, **options)

    Agent.iter = with_durability  # type: ignore[method-assign, assignment]
