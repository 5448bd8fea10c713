"""Prometheus metrics of the ToolBox. docs/reference/toolbox.md lists them."""

from collections.abc import Iterator, Mapping, Sequence

from prometheus_client.core import GaugeMetricFamily, Metric

from workyard.schemas.catalog import GroupUse, Inventory, SlotUse, ToolUse, UseOverTime

Labels = tuple[str, ...]
LOCK, SLOT = ("type", "name"), ("group", "host", "slot")


def toolbox_metrics(inventory: Inventory) -> Iterator[Metric]:
    locks: dict[Labels, ToolUse | GroupUse] = {("tool", tool.name): tool for tool in inventory.tools}
    locks |= {("group", group.name): group for group in inventory.groups}
    slots: dict[Labels, SlotUse] = {
        (group.name, slot.host or "", slot.name): slot for group in inventory.groups for slot in group.slot_use
    }
    for name, meaning, field in (
        ("slots", "The capacity of a tool or group that has one.", "capacity"),
        ("slots_in_use", "Slots that jobs hold.", "in_use"),
        ("slots_waiting", "Jobs in line for a slot.", "waiting"),
    ):
        yield _gauge(name, meaning, LOCK, {key: getattr(use, field) for key, use in locks.items()})
    yield from _last_day("slots", LOCK, {key: use.last_day for key, use in locks.items()})
    yield _gauge(
        "slot_disabled", "1 if a named slot is disabled.", SLOT, {k: bool(s.disabled) for k, s in slots.items()}
    )
    yield from _last_day("slot", SLOT, {key: slot.last_day for key, slot in slots.items()})


def _last_day(prefix: str, labels: Sequence[str], days: Mapping[Labels, UseOverTime | None]) -> Iterator[Metric]:
    for name, meaning, field in (
        ("busy_ratio", "The share of the last day in use.", "busy_share"),
        ("mean_wait_seconds", "The mean wait in line over the last day.", "mean_wait_seconds"),
    ):
        yield _gauge(f"{prefix}_{name}", meaning, labels, {k: getattr(day, field) for k, day in days.items() if day})


def _gauge(name: str, meaning: str, labels: Sequence[str], values: Mapping[Labels, float | None]) -> Metric:
    family = GaugeMetricFamily(f"workyard_{name}", meaning, labels=labels)
    for key, value in values.items():
        if value is not None:
            family.add_metric(key, value)
    return family
