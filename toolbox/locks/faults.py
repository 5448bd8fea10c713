"""Which slots a tool's `SlotFaulty` disables."""

from collections.abc import Mapping

from workyard.schemas.catalog import GroupInfo
from workyard.schemas.errors import SlotFaulty
from workyard.schemas.values import dump, shorten
from workyard.toolbox.context import ToolContext
from workyard.toolbox.locks.client import Grant
from workyard.toolbox.locks.definitions import group_lock

MOST_FAULTS = 3
"""A call fails at its third faulty slot, since bad arguments could otherwise disable a whole fleet."""


def slots_to_disable(
    fault: SlotFaulty, grant: Grant, groups: Mapping[str, GroupInfo], ctx: ToolContext
) -> list[dict[str, str]]:
    """The one that it names, if the call holds it, or else all that it holds of its first group."""
    held = [(group, slot) for group, slots in grant.slots.items() for slot in slots]
    named = [(group, slot) for group, slot in held if slot == str(fault.slot)][:1]
    record = dump({"reason": f"{shorten(fault.message, 400)} (job {ctx.job_id})"})
    return [
        {"lock": group_lock(group), "host": ctx.host if groups[group].per_host else "", "slot": slot, "record": record}
        for group, slot in named or [(group, slot) for group, slot in held if group == held[0][0]]
    ]
