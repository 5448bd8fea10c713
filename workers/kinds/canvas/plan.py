"""A canvas as a plan: a list of calls and forks, each of which is given the result of the one before it.

A chord is a fork followed by its body. This is pure, and needs no Celery, so that any producer can check a canvas.
"""

from collections.abc import Iterator
from copy import deepcopy
from datetime import datetime
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, FiniteFloat, ValidationError

from workyard.schemas.errors import InvalidInput, describe_faults
from workyard.schemas.values import dump, shorten
from workyard.workers.kinds.canvas.wire import type_of

Node: TypeAlias = dict[str, Any]
"""A call has `task`, and may have `args`, `kwargs`, `immutable` and `options`. A fork has `fork`, a list of plans.

Either may have `link`, and a call `link_error`. Each is a list of plans.
"""
Plan: TypeAlias = list[Node]

MAPS = {"xmap": "celery.map", "xstarmap": "celery.starmap"}
NO_EFFECT = {
    *("add_to_parent", "compression", "delivery_mode", "retry", "retry_policy", "reply_to"),
    *("chord", "group_id", "group_index", "parent_id", "root_id"),
}
"""Options about a message's trip through a broker, and those that `freeze` leaves behind."""
_ADVICE = {"priority": " Give the job a priority.", "exchange": " Name a queue.", "routing_key": " Name a queue."}


def _untagged(value: Any) -> Any:
    return value["__value__"] if isinstance(value, dict) and value.get("__type__") == "datetime" else value


Limit = Annotated[FiniteFloat, Field(gt=0)]


class Options(BaseModel):
    """Those of `apply_async` that a call may have."""

    model_config = ConfigDict(defer_build=True)

    task_id: str | None = None
    queue: str | None = None
    countdown: FiniteFloat | None = None
    eta: Annotated[datetime, BeforeValidator(_untagged)] | None = None
    expires: Annotated[FiniteFloat | datetime, BeforeValidator(_untagged)] | None = None
    time_limit: Limit | None = None
    soft_time_limit: Limit | None = None
    retries: Annotated[int, Field(ge=0)] = 0
    shadow: str | None = None
    headers: dict[str, Any] | None = None
    ignore_result: bool | None = None
    serializer: Literal["json"] | None = None
    stamped_headers: list[str] = []


def make_plan(signature: Any, args: list[Any] | None = None, kwargs: dict[str, Any] | None = None) -> Plan:
    """Raises `InvalidInput`. `signature` is JSON values, as Celery sends one."""
    try:
        if signature.get("subtask_type") == "chain" and signature.get("immutable"):
            args = None
        plan = _lower(signature)
        if signature.get("subtask_type") == "group" and len(members := plan[0]["fork"]) == 1:
            plan = members[0] if "fork" in members[0][-1] else plan  # Celery gives a lone member's list as it is
        give(plan, args or [], kwargs)
        for node, _ in walk(plan):  # a part that a job hands to its child has had no other check
            if "fork" not in node:
                task_name(_call(node))
            if "options" in node:
                Options.model_validate(node["options"])
    except InvalidInput:
        raise
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise InvalidInput(f"The canvas is not a Celery signature ({type(error).__name__}: {error}).") from None
    if not plan:
        raise InvalidInput("The canvas is an empty chain.")
    return plan


def give(plan: Plan, args: list[Any], kwargs: dict[str, Any] | None = None) -> None:
    """Put partial arguments before those of the plan's first calls."""
    for call in first_calls(plan):
        if not call.get("immutable"):
            call |= {"args": [*args, *call.get("args", ())]} if args else {}
            call |= {"kwargs": call.get("kwargs", {}) | kwargs} if kwargs else {}


def first_calls(plan: Plan) -> Iterator[Node]:
    for node in plan[:1]:
        if "fork" in node and not node.get("immutable"):
            for member in node["fork"]:
                yield from first_calls(member)
        elif "task" in node:
            yield node


def add_errbacks(plan: Plan, errbacks: list[Plan]) -> None:
    """A header's failure is its body's, so only the body gets them."""
    for node in plan:
        if "task" in node:
            _extend(node, "link_error", errbacks)
    for member in plan[-1].get("fork", ()) if plan else ():
        add_errbacks(member, errbacks)


def body_calls(body: Plan) -> list[Node]:
    """The calls that fail in a failed header's stead."""
    if not body or "task" in body[0]:
        return body[:1]
    return body_calls(body[1:]) if body[1:] else [call for member in body[0]["fork"] for call in body_calls(member)]


def walk(plan: Plan, depth: int = 0) -> Iterator[tuple[Node, int]]:
    """Every node, with how many jobs are above the one that runs it."""
    for node in plan:
        yield node, depth
        for inner in (*node.get("fork", ()), *node.get("link", ()), *node.get("link_error", ())):
            yield from walk(inner, depth + 1)


def task_name(call: Node) -> str:
    """For a map, that of the task that it calls."""
    return str(call["kwargs"]["task"]["task"] if call["task"] in MAPS.values() else call["task"])


def describe(plan: Plan) -> str:
    def one(node: Node) -> str:
        if "task" in node:
            return str(node.get("options", {}).get("shadow") or task_name(node))
        names = list(dict.fromkeys(map(describe, node["fork"][:50])))
        return f"group({names[0]} × {len(node['fork'])})" if len(names) == 1 else f"group({', '.join(names)})"

    return " | ".join(map(one, plan[:50]))


def _lower(signature: dict[str, Any]) -> Plan:
    if not isinstance(signature, dict):
        raise TypeError(f"{shorten(dump(signature), 60)} stands where a signature should")
    kind, parts = type_of(signature), signature.get("kwargs") or {}
    options = {name: value for name, value in (signature.get("options") or {}).items() if value is not None}
    links, errbacks = (
        [inner for item in _listed(options.pop(name, [])) if (inner := _lower(item))] for name in ("link", "link_error")
    )
    task_id = options.pop("task_id", None)
    if kind is None or kind in MAPS:
        plan = [_call(signature)]
    elif kind == "plan":
        plan = deepcopy(parts["plan"])
    elif kind == "chain":
        plan = _chain(parts["tasks"])
    elif kind == "group":
        plan = [_fork(parts["tasks"])]
    elif kind == "chunks":
        items, size = parts["it"], parts["n"]
        if size < 1:
            raise InvalidInput(f"The size of chunks must be 1 or more, not {size}.")
        cut = ({"task": parts["task"], "it": items[n : n + size]} for n in range(0, len(items), size))
        plan = [_fork([{"subtask_type": "xstarmap", "kwargs": kwargs} for kwargs in cut])]
    elif kind == "chord":
        plan = _chord(signature, options)
    else:
        raise InvalidInput(f"The signature type {shorten(dump(kind), 60)} is not supported.", code="UNSUPPORTED_CANVAS")
    if kind in ("chain", "chord"):
        give(plan, signature.get("args") or [], parts.get("kwargs"))
    if kind == "chord" and signature.get("immutable"):
        plan[0]["immutable"] = True
    _set_options(plan[:1], options)
    if task_id and plan and "task" in plan[-1]:
        _set_options(plan[-1:], {"task_id": task_id})
    _add_links(plan, links)
    add_errbacks(plan, errbacks)
    return plan


def _listed(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [given]


def _call(signature: dict[str, Any]) -> Node:
    call = {name: signature[name] for name in ("args", "kwargs", "immutable") if signature.get(name)}
    if kind := type_of(signature):
        kwargs = {"task": {"task": call["kwargs"]["task"]["task"]}, "it": call["kwargs"]["it"]}
        return {"task": MAPS[kind], "kwargs": kwargs, "immutable": True}
    call = {"task": signature["task"]} | call
    if not all(isinstance(call.get(n, form()), form) for n, form in (("task", str), ("args", list), ("kwargs", dict))):
        raise TypeError("`task` must be text, `args` a list and `kwargs` an object")
    return call


def _chain(signatures: list[Any]) -> Plan:
    """As in Celery, a chain passes over an empty group, and takes a group of one for its member."""
    plan: Plan = []
    for signature in signatures:
        members = signature["kwargs"]["tasks"] if signature.get("subtask_type") == "group" else None
        if members is not None and len(members) == 1 and not signature.get("options"):
            plan += _chain(members)
        elif members != [] or len(signatures) == 1:
            plan += _lower(signature)
    return plan


def _fork(signatures: list[Any]) -> Node:
    members: list[Plan] = []
    for signature in signatures:
        plan = _lower(signature)
        members += plan[0]["fork"] if signature.get("subtask_type") == "group" else filter(None, [plan])
    return {"fork": members}


def _chord(signature: dict[str, Any], options: dict[str, Any]) -> Plan:
    header, body = signature["kwargs"]["header"], signature["kwargs"].get("body")
    if not (body and (plan := _lower(body))):
        raise InvalidInput("A chord needs a body. Write chord(header, body).")
    for name in ("interval", "max_retries"):  # those of Celery's polling for the header
        options.pop(name, None)
    _set_options(plan[:1], {name: value for name, value in options.items() if name not in ("countdown", "eta")})
    return [*_lower(header), *plan] if isinstance(header, dict) else [_fork(header), *plan]


def _set_options(plan: Plan, options: dict[str, Any]) -> None:
    if not (options := {name: value for name, value in options.items() if name not in NO_EFFECT}):
        return
    try:
        stamps = Options.model_validate(options).stamped_headers
    except ValidationError as error:
        message = f"An option of {describe(plan)} is wrong or not supported: {describe_faults(error.errors())}."
        raise InvalidInput(message, code="UNSUPPORTED_CANVAS") from None
    for name in sorted(options.keys() - Options.model_fields.keys() - set(stamps)):
        message = f"The option {dump(shorten(name, 60))} of {describe(plan)} is not supported.{_ADVICE.get(name, '')}"
        raise InvalidInput(message, code="UNSUPPORTED_CANVAS")
    for node in plan:
        for member in node.get("fork", ()):
            _set_options(member[:1], options)
        if "task" in node:
            node["options"] = node.get("options", {}) | options


def _add_links(plan: Plan, links: list[Plan]) -> None:
    for node in plan[-1:]:
        for member in node.get("fork", ()):
            _add_links(member, links)
        if "task" in node:
            _extend(node, "link", links)


def _extend(node: Node, name: str, plans: list[Plan]) -> None:
    if new := [deepcopy(plan) for plan in plans if plan not in node.get(name, ())]:
        node[name] = [*node.get(name, ()), *new]
