"""A plain function as a kind: a workflow of one phase, whose input is the function's parameters."""

import inspect
import typing
from collections.abc import Awaitable, Callable
from typing import Any

from pydantic import BaseModel, Field, PydanticUserError, TypeAdapter, ValidationError, create_model
from pydantic.fields import FieldInfo

from workyard.orchestrator.definitions.workflow import Finish, Goto, PhaseFunction
from workyard.schemas import codec
from workyard.schemas.errors import DefinitionError, FatalError, InvalidInput, describe_faults

PHASE = "run"


def as_phase(function: Callable[..., Any], kind: str) -> tuple[type[BaseModel], PhaseFunction]:
    """The model of its input, and the phase that calls it."""
    from workyard.orchestrator.execution.context import Context

    try:
        hints = typing.get_type_hints(function, localns={"Context": Context}, include_extras=True)
        returns: TypeAdapter[Any] = TypeAdapter(hints.get("return", Any))
        fields, attributes, context_name = {}, {}, None
        for name, parameter in inspect.signature(function).parameters.items():
            hint = hints.get(name, Any)
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise DefinitionError(f'"{kind}" must take its arguments by name, which "{parameter}" does not.')
            if hint in (Context, Context | None) or (name == "ctx" and hint is Any):
                context_name = name
                continue
            default = ... if parameter.default is parameter.empty else parameter.default
            # A parameter may be called `json`, `copy` or `_id`, which a field cannot.
            attributes[name] = f"field_{name}" if name.startswith(("_", "model_")) or hasattr(BaseModel, name) else name
            given = default if isinstance(default, FieldInfo) else Field(default)
            fields[attributes[name]] = typing.Annotated[hint, given, Field(alias=name)]
        model = create_model(kind, __doc__=inspect.getdoc(function), **typing.cast(dict[str, Any], fields))
    except (NameError, PydanticUserError) as error:
        raise DefinitionError(f'A type hint of "{kind}" is not JSON: {str(error).splitlines()[0]}') from None

    def finish(value: Any) -> Finish:
        try:
            if isinstance(value, Finish | Goto):  # it would pass for a result, with its fields as the output
                raise InvalidInput(f"{type(value).__name__} is for phases. A function returns its output itself.")
            output = codec.encode(value := returns.validate_python(value), returns, "The output")
            left_out = codec.left_out(value, output.value, "The output") if output.extras else ()
            return Finish(output._replace(notes=output.notes + left_out))
        except (ValidationError, InvalidInput) as error:
            why = describe_faults(error.errors()) if isinstance(error, ValidationError) else error.message.rstrip(".")
            raise FatalError(f'"{kind}" returned a bad result: {why}.', code="INVALID_RESULT") from None

    async def finish_later(value: Awaitable[Any]) -> Finish:
        return finish(await value)

    def run(state: BaseModel, ctx: Context) -> Any:
        own = state.model_copy(deep=True)  # the function may change its arguments, which are not a state to save
        arguments = {name: getattr(own, attribute) for name, attribute in attributes.items()}
        value = function(**arguments, **({context_name: ctx} if context_name else {}))
        return finish_later(value) if inspect.isawaitable(value) else finish(value)

    return model, run
