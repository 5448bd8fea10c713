"""Workflows and their phases, as users define them."""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeAlias, TypedDict, TypeVar, get_args, overload

from pydantic import BaseModel, PydanticUserError

from workyard.orchestrator.definitions.fingerprints import fingerprint
from workyard.schemas.admission import Overflow, stored_limits
from workyard.schemas.catalog import KindInfo, PhaseInfo
from workyard.schemas.errors import DefinitionError
from workyard.schemas.retries import Retry, check_retry
from workyard.schemas.values import check_defined_name, check_defined_seconds, check_seconds

if TYPE_CHECKING:
    from celery import chain

    from workyard.orchestrator.execution.context import Context

DEFAULT_PHASE_TIMEOUT = 10 * 60
DEFAULT_MAX_STEPS = 1000
COMPENSATING = "(compensating)"
"""Stands for a phase in the name of the task that runs a kind's compensations."""
FINAL_STATE: Any = object()


@dataclass(frozen=True)
class Goto:
    """Go on with `phase`, at once or after a durable timer of `after` seconds.

    The dashboard shows that step as `label`, if there is one.
    """

    phase: str
    _: KW_ONLY
    after: float | None = None
    label: str | None = None

    def __post_init__(self) -> None:
        check_seconds(self.after, "Goto's `after`")


@dataclass(frozen=True)
class Finish:
    """End the job. Its output is the final state unless one is given."""

    output: Any = FINAL_STATE
    _: KW_ONLY
    partial: bool = False


Move: TypeAlias = Goto | Finish | None
State = TypeVar("State", bound=BaseModel)
PhaseFunction: TypeAlias = Callable[[Any, "Context"], Move | Awaitable[Move]]
OnTimeout: TypeAlias = Literal["fail", "continue", "partial"] | PhaseFunction
Migration: TypeAlias = Callable[[dict[str, Any]], dict[str, Any]]
F = TypeVar("F", bound=PhaseFunction)


@dataclass(frozen=True)
class Phase:
    name: str
    function: PhaseFunction
    timeout: float
    on_timeout: OnTimeout
    queue: str
    retry: Retry | None = None
    was: tuple[str, ...] = ()


class LimitOptions(TypedDict, total=False):
    """Which of a kind's jobs may start, and in what order."""

    key: str | None
    concurrency: int | None
    rate: str | None
    overflow: Overflow


class WorkflowOptions(LimitOptions, total=False):
    """What every way to define a kind takes."""

    timeout: float | None
    queue: str | None
    description: str | None
    text_field: str | None
    retry: Retry | None
    replay: Literal["lenient", "strict"]
    version: int
    migrate: Mapping[int, Migration] | None


class Workflow(Generic[State]):
    """A kind of job. Make one with `app.workflow`."""

    def __init__(
        self,
        name: str,
        *,
        state: type[State],
        input: type[BaseModel] | None = None,
        init: Callable[[Any], State] | None = None,
        timeout: float | None = None,
        on_timeout: Literal["fail", "partial"] | PhaseFunction = "fail",
        max_steps: int = DEFAULT_MAX_STEPS,
        queue: str | None = None,
        description: str | None = None,
        text_field: str | None = None,
        retry: Retry | None = None,
        replay: Literal["lenient", "strict"] = "lenient",
        version: int = 1,
        migrate: Mapping[int, Migration] | None = None,
        key: str | None = None,
        concurrency: int | None = None,
        rate: str | None = None,
        overflow: Overflow = "queue",
    ) -> None:
        check_defined_name(name, "kind")
        check_defined_name(queue or name, "queue")
        check_defined_seconds(timeout, f'The timeout of "{name}"')
        _check_on_timeout(on_timeout, ("fail", "partial"), f'"{name}"')
        for model in (state, input or state):
            if not (isinstance(model, type) and issubclass(model, BaseModel)):
                raise DefinitionError(f'The state and input of "{name}" must be pydantic models, not {model!r}.')
        if not isinstance(max_steps, int) or max_steps < 1:
            raise DefinitionError(f'max_steps of "{name}" must be a whole number above 0, not {max_steps!r}.')
        check_retry(retry, f'"{name}"')
        if replay not in ("lenient", "strict"):
            raise DefinitionError(f'replay of "{name}" must be "lenient" or "strict", not {replay!r}.')
        _check_migrations(version, migrate or {}, name)
        self.name = name
        self.limit(key=key, concurrency=concurrency, rate=rate, overflow=overflow)
        self.internal = False
        self.retry = retry
        self.strict = replay == "strict"
        self.version = version
        self.migrate = dict(migrate or {})
        self.function: Callable[..., Any] | None = None
        """What `app.function` made this kind of."""
        self._fingerprint: str | None = None
        self.state = state
        self.input = input or state
        self.timeout = timeout
        self.on_timeout: OnTimeout = on_timeout
        self.max_steps = max_steps
        self.queue = queue or name
        self.phases: dict[str, Phase] = {}
        self.model: str | None = None
        self.start_hook: str | None = None
        self.nonblocking = False
        """Its phases wait only through `ctx`, so the async pool need not give them threads."""
        self._init = init
        self._schema = _input_schema(self.input, name)
        self._description = self._schema.get("description", "") if description is None else description
        self._text_field = text_field or _sole_text_field(self._schema)
        if text_field and text_field not in self._schema.get("properties", {}):
            raise DefinitionError(f'The input of "{name}" has no field "{text_field}".')
        unfilled = [
            n for n, field in state.model_fields.items() if field.is_required() and n not in self.input.model_fields
        ]
        if unfilled and init is None:
            raise DefinitionError(f'The input of "{name}" lacks the state\'s field "{unfilled[0]}". Pass `init=`.')

    @overload
    def phase(self, function: F, /) -> F: ...

    @overload
    def phase(
        self,
        /,
        *,
        name: str | None = ...,
        timeout: float = ...,
        on_timeout: OnTimeout = ...,
        queue: str | None = ...,
        retry: Retry | None = ...,
        was: Iterable[str] = ...,
    ) -> Callable[[F], F]: ...

    def phase(
        self,
        function: F | None = None,
        /,
        *,
        name: str | None = None,
        timeout: float = DEFAULT_PHASE_TIMEOUT,
        on_timeout: OnTimeout = "fail",
        queue: str | None = None,
        retry: Retry | None = None,
        was: Iterable[str] = (),
    ) -> F | Callable[[F], F]:
        """Add the decorated `function(state, ctx)` as the next phase. `was` lists its earlier names."""

        def add(function: F) -> F:
            phase_name = name or getattr(function, "__name__", "")
            where = f'phase "{phase_name}" of "{self.name}"'
            check_defined_name(phase_name, "phase")
            check_defined_name(queue or self.queue, "queue")
            check_defined_seconds(timeout or 0, f"The timeout of {where}")
            _check_on_timeout(on_timeout, ("fail", "continue", "partial"), where)
            _check_signature(function, where)
            check_retry(retry, where)
            earlier = (was,) if isinstance(was, str) else tuple(was)
            for taken in (phase_name, *earlier):
                check_defined_name(taken, "phase")
                if taken in self.phases_by_any_name() or phase_name in earlier:
                    raise DefinitionError(f'"{self.name}" has two phases named "{taken}".')
            self.phases[phase_name] = Phase(
                phase_name, function, timeout, on_timeout, queue or self.queue, retry or self.retry, earlier
            )
            self._fingerprint = None
            return function

        return add if function is None else add(function)

    def phases_by_any_name(self) -> dict[str, Phase]:
        return {name: phase for phase in self.phases.values() for name in (phase.name, *phase.was)}

    def task_queues(self) -> dict[str, str]:
        """The queue of each of the kind's Celery tasks, by its phase."""
        queues = {name: phase.queue for name, phase in self.phases_by_any_name().items()}
        return queues | {COMPENSATING: next(iter(queues.values()), self.queue)}

    @property
    def fingerprint(self) -> str:
        """Differs between two definitions if their versions, phases or fields do."""
        if self._fingerprint is None:
            phases = [[phase.name, *phase.was] for phase in self.phases.values()]
            self._fingerprint = fingerprint(
                self.name, self.version, sorted(self.migrate), phases, self.input, self.state
            )
        return self._fingerprint

    def canvas(self, job_id: str = "JOB", *, phase: str | None = None, step: int = 1) -> "chain":
        """The Celery chain of a job's forward path, from `phase` on. Each of the kind's messages begins one."""
        from workyard.orchestrator.broker.canvas import forward_chain

        return forward_chain(self.name, self.path_from(phase or next(iter(self.phases))), job_id, step)

    def path_from(self, name: str) -> tuple[str, ...]:
        names = list(self.phases)
        return (
            (name, *names[names.index(phase.name) + 1 :]) if (phase := self.phases_by_any_name().get(name)) else (name,)
        )

    def first_state(self, job_input: BaseModel) -> State:
        if self._init:
            return self._init(job_input)
        if isinstance(job_input, self.state):
            return job_input
        return self.state.model_validate(dict(job_input), by_name=True)

    def phase_after(self, name: str) -> Phase | None:
        names = list(self.phases)
        position = names.index(name) + 1
        return self.phases[names[position]] if position < len(names) else None

    def limit(
        self,
        *,
        key: str | None = None,
        concurrency: int | None = None,
        rate: str | None = None,
        overflow: Overflow = "queue",
    ) -> None:
        self.limits = _limits(self.name, key, concurrency, rate, overflow)
        self.key = key

    def describe(self, default_model: str | None) -> KindInfo:
        if not self.phases:
            raise DefinitionError(f'"{self.name}" has no phase. Add one with the workflow\'s `phase` decorator.')
        return KindInfo(
            name=self.name,
            description=self._description,
            phases=[PhaseInfo(name=phase.name, queue=phase.queue) for phase in self.phases.values()],
            input_schema=self._schema,
            text_field=self._text_field,
            model=self.model or default_model,
            version=self.version,
            key=self.key,
            internal=self.internal,
            intake=self.start_hook,
        )


def _input_schema(model: type[BaseModel], kind: str) -> dict[str, Any]:
    try:
        schema = model.model_json_schema()
    except PydanticUserError as error:
        raise DefinitionError(f'The input of "{kind}" is not JSON: {error.message.splitlines()[0]}') from None
    # pydantic would drop a misspelt optional field in silence.
    if model.model_config.get("extra") is None:
        schema["unevaluatedProperties" if "$ref" in schema else "additionalProperties"] = False
    return schema


def _sole_text_field(schema: dict[str, Any]) -> str | None:
    required: list[str] = schema.get("required", [])
    return required[0] if len(required) == 1 and schema["properties"][required[0]].get("type") == "string" else None


def _limits(kind: str, key: object, concurrency: int | None, rate: str | None, overflow: str) -> dict[str, Any]:
    """As scripts read them. Empty if nothing holds the kind's jobs back."""
    if key is not None and not (isinstance(key, str) and key):
        raise DefinitionError(f'The key of "{kind}" must name a label or a field of its input, not {key!r}.')
    if overflow not in get_args(Overflow):
        raise DefinitionError(f'overflow of "{kind}" must be {", ".join(get_args(Overflow))}, not {overflow!r}.')
    if overflow != "queue" and concurrency is None:
        raise DefinitionError(f'overflow of "{kind}" says what a job past `concurrency` does, so it needs that too.')
    given = stored_limits({"concurrency": concurrency, "rate": rate}, f'"{kind}"', DefinitionError) | {"key": key}
    limits = {name: value for name, value in given.items() if value}
    return limits and limits | {"overflow": overflow}


def _check_migrations(version: object, migrate: Mapping[int, Migration], kind: str) -> None:
    if not isinstance(version, int) or isinstance(version, bool) or version < 1:
        raise DefinitionError(f'The version of "{kind}" must be a whole number above 0, not {version!r}.')
    if not isinstance(migrate, Mapping) or not all(
        old in range(1, version) and callable(f) for old, f in migrate.items()
    ):
        raise DefinitionError(
            f'migrate of "{kind}" must map versions below {version} to functions, as in version=2, '
            f"migrate={{1: function}}."
        )


def _check_on_timeout(on_timeout: OnTimeout, words: tuple[str, ...], where: str) -> None:
    if callable(on_timeout):
        _check_signature(on_timeout, f"on_timeout of {where}")
    elif on_timeout not in words:
        raise DefinitionError(f"on_timeout of {where} must be {', '.join(words)} or a function, not {on_timeout!r}.")


def _check_signature(function: Callable[..., Any], where: str) -> None:
    try:
        inspect.signature(function).bind("state", "ctx")
    except TypeError:
        raise DefinitionError(f"The function for {where} must take two arguments, (state, ctx).") from None
