"""The kinds, tools and groups of one application. `workyard.App` adds the built-in ones."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeVar, Unpack, overload

from pydantic import BaseModel

from workyard.orchestrator.client.schedules import check_schedule_name, request_for
from workyard.orchestrator.client.start_hooks import StartHooks
from workyard.orchestrator.client.start_request import checked_request, kind_name
from workyard.orchestrator.definitions.end_hooks import Ended, describe_hook, hook_phase
from workyard.orchestrator.definitions.functions import PHASE, as_phase
from workyard.orchestrator.definitions.models import define_model
from workyard.orchestrator.definitions.ticks import ScheduleDefinition, ScheduleOptions, define_schedule
from workyard.orchestrator.definitions.workflow import (
    DEFAULT_MAX_STEPS,
    DEFAULT_PHASE_TIMEOUT,
    LimitOptions,
    PhaseFunction,
    State,
    Workflow,
    WorkflowOptions,
)
from workyard.orchestrator.tracing import with_tracing
from workyard.schemas.admission import INTERNAL_QUEUE
from workyard.schemas.catalog import KIND_ATTRIBUTE
from workyard.schemas.errors import DefinitionError, InvalidInput
from workyard.schemas.middleware import Middleware, checked_middleware
from workyard.schemas.models import ModelInfo, Price
from workyard.schemas.retries import Retry
from workyard.schemas.settings import load_settings
from workyard.toolbox.box import ToolBox
from workyard.toolbox.locks.definitions import GroupOptions
from workyard.toolbox.spec import ToolOptions, tool_from_function

F = TypeVar("F", bound=Callable[..., Any])


class Registry:
    def __init__(self) -> None:
        self.workflows: dict[str, Workflow[Any]] = {}
        self.toolbox = ToolBox()
        self.middleware[:] = with_tracing([])
        self.start_hooks: StartHooks = {}
        self.schedules: dict[str, ScheduleDefinition] = {}
        self.models: dict[str, ModelInfo] = {}
        self.end_hooks: dict[str, dict[str, Any]] = {}
        self.call_task: Callable[..., Any] | None = None
        """What `ctx.call_task` calls, if the app has Celery tasks."""

    @property
    def middleware(self) -> list[Middleware]:
        return self.toolbox.middleware

    def use(self, middleware: Middleware) -> None:
        """Wrap each step, tool call and child's start in `middleware`. The first that is added is the outermost."""
        self.middleware[:] = with_tracing([*self.middleware, *checked_middleware([middleware])])

    def workflow(
        self,
        name: str,
        *,
        state: type[State],
        input: type[BaseModel] | None = None,
        init: Callable[[Any], State] | None = None,
        on_timeout: Literal["fail", "partial"] | PhaseFunction = "fail",
        max_steps: int = DEFAULT_MAX_STEPS,
        **options: Unpack[WorkflowOptions],
    ) -> Workflow[State]:
        """Register a kind. Its input is its first state, unless `input` is a model that `init` turns into one."""
        if name in self.workflows:
            raise DefinitionError(f'The kind "{name}" is defined twice.')
        workflow = Workflow(
            name, state=state, input=input, init=init, on_timeout=on_timeout, max_steps=max_steps, **options
        )
        self.workflows[name] = workflow
        return workflow

    @overload
    def function(self, function: F, /) -> F: ...

    @overload
    def function(
        self,
        /,
        *,
        name: str | None = ...,
        on_timeout: Literal["fail", "partial"] | PhaseFunction = ...,
        **options: Unpack[WorkflowOptions],
    ) -> Callable[[F], F]: ...

    def function(
        self,
        function: F | None = None,
        /,
        *,
        name: str | None = None,
        on_timeout: Literal["fail", "partial"] | PhaseFunction = "fail",
        **options: Unpack[WorkflowOptions],
    ) -> F | Callable[[F], F]:
        """Register the decorated function as a kind. Its parameters are the input, and what it returns is the output.

        `timeout` limits the whole job, and so each run of the function between two waits.
        """

        def add(function: F) -> F:
            kind = name or getattr(function, "__name__", "")
            model, run = as_phase(function, kind)
            strict: WorkflowOptions = {"replay": "strict"}
            workflow = self.workflow(kind, state=model, on_timeout=on_timeout, **(strict | options))
            workflow.phase(name=PHASE, timeout=options.get("timeout") or DEFAULT_PHASE_TIMEOUT, on_timeout=on_timeout)(
                run
            )
            workflow.function = function
            setattr(getattr(function, "__func__", function), KIND_ATTRIBUTE, kind)
            return function

        return add if function is None else add(function)

    def limit(self, kind: str, **limits: Unpack[LimitOptions]) -> None:
        """Replace the key and limits of a kind that is defined elsewhere, such as "canvas" or "agent"."""
        if kind_name(kind) not in self.kinds:
            raise DefinitionError(f'There is no kind "{kind_name(kind)}" to limit. There are {", ".join(self.kinds)}.')
        self.workflows[kind_name(kind)].limit(**limits)

    def model(
        self,
        name: str,
        *,
        rate: str | None = None,
        token_rate: str | None = None,
        price: Price | Mapping[str, Any] | None = None,
        fallback: str | None = None,
    ) -> None:
        """Give a model rates for the whole fleet, a price, or another model to use while it is paused or down."""
        model = define_model(name, rate, token_rate, price, fallback)
        if self.models.setdefault(name, model) is not model:
            raise DefinitionError(f'The model "{name}" is defined twice.')

    def schedule(
        self,
        name: str,
        kind: str | Callable[..., Any],
        input: Mapping[str, Any] | BaseModel | None = None,
        **options: Unpack[ScheduleOptions],
    ) -> None:
        """Start a job of `kind` at each tick of `cron`, or `every` so many seconds, while this is in the code."""
        try:
            check_schedule_name(name)
            if name in self.schedules:
                raise InvalidInput(f'The schedule "{name}" is defined twice.')
            if (workflow := self.workflows.get(kind_name(kind))) is None:
                raise InvalidInput(
                    f'Schedule "{name}" names the kind "{kind_name(kind)}", which is not defined before it.'
                )
            request = request_for(name, workflow.name, input, options.get("labels"), options.get("priority", "normal"))
            stored = checked_request(request, workflow.describe(None), load_settings())
            self.schedules[name] = define_schedule(name, workflow.name, stored, options)
        except InvalidInput as error:
            raise DefinitionError(error.message) from None

    @overload
    def on_end(self, /, status: F) -> F: ...

    @overload
    def on_end(
        self,
        /,
        status: str | Iterable[str] | None = ...,
        kind: Any = ...,
        *,
        name: str | None = ...,
        retry: Retry | None = ...,
        timeout: float = ...,
    ) -> Callable[[F], F]: ...

    def on_end(
        self,
        /,
        status: Any = "failed",
        kind: Any = None,
        *,
        name: str | None = None,
        retry: Retry | None = None,
        timeout: float = DEFAULT_PHASE_TIMEOUT,
    ) -> Any:
        """Run the decorated `function(job)` or `function(job, ctx)` for each job that ends with this status.

        It runs as a job of its own, whose end sets off no hook. Nor does that of a job that it starts.
        """
        if callable(status):
            return self.on_end()(status)

        def add(function: F) -> F:
            hook = f"on-end-{name or getattr(function, '__name__', '')}"
            described, run = describe_hook(hook, INTERNAL_QUEUE, status, kind), hook_phase(function)
            workflow = self.workflow(hook, state=Ended, queue=INTERNAL_QUEUE, retry=retry)
            workflow.phase(name=PHASE, timeout=timeout)(run)
            workflow.internal, self.end_hooks[hook] = True, described
            return function

        return add

    def identity(self, spec: str | None) -> list[str]:
        """Two apps of a namespace that share any of these are taken for versions of one app."""
        own = [name for name, workflow in self.workflows.items() if not (workflow.internal or workflow.start_hook)]
        return [*own, *([f"app {spec or ''}"] if spec or not own else [])]

    @property
    def kinds(self) -> list[str]:
        """Those that users can start."""
        return [name for name, workflow in self.workflows.items() if not workflow.internal]

    def group(
        self,
        name: str,
        *,
        capacity: int | None = None,
        slots: Sequence[str] | None = None,
        **options: Unpack[GroupOptions],
    ) -> None:
        """Register a lock that several tools share: `capacity` calls at once, or one per named slot."""
        self.toolbox.add_group(name, capacity, slots, **options)

    @overload
    def tool(self, function: F, /) -> F: ...

    @overload
    def tool(self, /, *, name: str | None = ..., **options: Unpack[ToolOptions]) -> Callable[[F], F]: ...

    def tool(
        self, function: F | None = None, /, *, name: str | None = None, **options: Unpack[ToolOptions]
    ) -> F | Callable[[F], F]:
        """Register the decorated function as a tool. Its name, docstring and type hints become its spec."""

        def add(function: F) -> F:
            self.toolbox.add(tool_from_function(function, name, options))
            return function

        return add if function is None else add(function)

    def mcp(
        self,
        name: str,
        *,
        command: str | Sequence[str] | None = None,
        url: str | None = None,
        env: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        tools: Collection[str] | None = None,
        prefix: str = "",
        capacity: int | None = None,
        group: str | None = None,
        confirm: bool | Collection[str] | Callable[[str, dict[str, Any]], bool] | None = None,
        cache: bool | Collection[str] | None = None,
        cache_ttl: float | None = None,
        timeout: float | None = 60,
    ) -> None:
        """Register the tools of an MCP server, which is a `command` on stdio or a `url` of streamable HTTP.

        `capacity` is the whole server's. By default a tool needs approval unless the server marks it read-only.
        """
        from workyard.toolbox.mcp.session import Server  # the SDK takes a second to import
        from workyard.toolbox.mcp.tools import Rules, add_server

        rules = Rules(tools, prefix, capacity, group, confirm, cache, cache_ttl, timeout)
        add_server(self.toolbox, Server(name, command=command, url=url, env=env, headers=headers), rules)

    @property
    def queues(self) -> list[str]:
        phases = {phase.queue for kind in self.kinds for phase in self.workflows[kind].phases.values()}
        return sorted(phases | {tool.queue for tool in self.toolbox.tools.values() if tool.queue})
