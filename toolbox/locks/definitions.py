"""The locks that an app defines, in the form that the catalog and the scripts take."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypedDict, get_args

from workyard.schemas.catalog import GroupInfo, Order
from workyard.schemas.errors import DefinitionError
from workyard.schemas.values import check_defined_name, check_defined_seconds, milliseconds

UNLIMITED = 2**40
AGEING = 300


class GroupOptions(TypedDict, total=False):
    per_host: bool
    order: Order
    ageing: float
    exclusive: bool


@dataclass(frozen=True)
class Lane:
    """Waiters who need the same locks, apart from a key, share one wait queue."""

    name: str
    needs: str
    """The locks as JSON, narrowest first."""


def tool_lock(name: str) -> str:
    return f"tool:{name}"


def group_lock(name: str) -> str:
    return f"group:{name}"


def check_count(value: object, what: str) -> None:
    if value is not None and (not isinstance(value, int) or isinstance(value, bool) or value < 1):
        raise DefinitionError(f"The {what} must be a whole number above 0, not {value!r}.")


def check_order(order: object, ageing: float, what: str) -> None:
    if order not in get_args(Order):
        raise DefinitionError(f'The order of {what} must be "fifo", "priority" or "fair", not {order!r}.')
    check_defined_seconds(ageing or 0, f"ageing of {what}")


def define_group(name: str, capacity: int | None, slots: Sequence[str] | None, options: GroupOptions) -> GroupInfo:
    check_defined_name(name, "group")
    check_count(capacity, f'capacity of group "{name}"')
    if unknown := options.keys() - GroupOptions.__annotations__.keys():
        raise DefinitionError(f'Group "{name}" has no option "{min(unknown)}".')
    check_order(options.get("order", "fifo"), options.get("ageing", AGEING), f'group "{name}"')
    if options.get("per_host"):
        if capacity or slots is not None:
            advice = f"Each host names its own, with `workyard worker --slots {name}=0,1`."
            raise DefinitionError(f'Group "{name}" is per_host, so it takes no capacity or slots. {advice}')
        return GroupInfo(name=name, capacity=0, **options)
    if slots is not None:
        named = not isinstance(slots, str) and all(isinstance(slot, str) and slot for slot in slots)
        if not (named and slots and len(set(slots)) == len(slots)):
            raise DefinitionError(f'The slots of group "{name}" must be a list of distinct names.')
        if capacity not in (None, len(slots)):
            raise DefinitionError(f'Group "{name}" has {len(slots)} slots but a capacity of {capacity}.')
    size = len(slots) if slots else capacity or 1
    return GroupInfo(name=name, capacity=size, slots=list(slots) if slots else None, **options)


def lock_entry(name: str, capacity: int | None, order: Order, ageing: float) -> dict[str, Any]:
    entry: dict[str, Any] = {"name": name, "capacity": capacity or UNLIMITED}
    return entry if order == "fifo" else entry | {"order": order, "ageing": milliseconds(ageing)}


def group_entry(group: GroupInfo) -> dict[str, Any]:
    flags = {"named": bool(group.slots) or group.per_host, "per_host": group.per_host}
    entry = lock_entry(group_lock(group.name), group.capacity, group.order, group.ageing)
    return entry | {flag: True for flag, on in flags.items() if on}
