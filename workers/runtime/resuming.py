"""A stored job as this worker's definition of its kind reads it, which may not be the one that began it."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from workyard.orchestrator.definitions.catalog import Catalog
from workyard.orchestrator.definitions.changes import Carried, Change, Unfit
from workyard.orchestrator.definitions.workflow import Workflow
from workyard.schemas.errors import describe_faults
from workyard.store.scripts import JobRecord
from workyard.workers.runtime.states import parse_input, parse_state


class Resumed(NamedTuple):
    phase: str
    """Where it goes on."""
    state: BaseModel
    dropped: dict[str, Any]


def resume(
    workflow: Workflow[Any],
    record: JobRecord,
    stored: bytes,
    catalog: Catalog,
    notes: list[str],
    read_dropped: Callable[[], bytes],
    *,
    deploying: bool = False,
) -> Resumed:
    """Raises `Unfit`. With `deploying`, as it would once `workflow` is the newest definition."""
    is_input, dropped = record["state"] == "0", dict[str, Any]()
    if not (known := workflow.phases_by_any_name().get(record["phase"])) and not (is_input and "journal" not in record):
        message = (
            f'"{workflow.name}" has no phase "{record["phase"]}". Name it in another\'s `was=`, '
            "or retry the job with another `phase`."
        )
        raise Unfit(message, code="UNKNOWN_PHASE")
    phase = known.name if known else next(iter(workflow.phases))
    if change := _change(workflow, record["definition"], record["version"], catalog, notes):
        change = replace(change, outdated=False) if deploying else change
        fresh = is_input and "journal" not in record
        if "phase_chosen" not in record:
            change.check_phases(phase, fresh=fresh)
            phase = next(iter(workflow.phases)) if fresh else phase
        dropped = json.loads(read_dropped()) or {}
    value, dropped = _read(workflow, change, stored, dropped, notes, is_input=is_input)
    try:
        return Resumed(phase, workflow.first_state(value) if is_input else value, dropped)
    except ValidationError as error:
        raise _misfit(workflow, error, is_input=True) from None


def read_input(workflow: Workflow[Any], record: JobRecord, stored: bytes, catalog: Catalog) -> BaseModel:
    first: tuple[Any, Any] = (
        record.get("first_definition", record["definition"]),
        record.get("first_version", record["version"]),
    )
    return _read(workflow, _change(workflow, *first, catalog, []), stored, {}, [], is_input=True).value


def _change(
    workflow: Workflow[Any], fingerprint: str, version: int, catalog: Catalog, notes: list[str]
) -> Change | None:
    if fingerprint == workflow.fingerprint:
        return None
    old, is_newest = catalog.definition(workflow.name, fingerprint)
    return Change(workflow, old, version, is_newest, notes)


def _read(
    workflow: Workflow[Any],
    change: Change | None,
    stored: bytes,
    dropped: dict[str, Any],
    notes: list[str],
    *,
    is_input: bool,
) -> Carried:
    model, parser = (workflow.input, parse_input) if is_input else (workflow.state, parse_state)
    try:
        if change is None:
            return Carried(parser(stored, model, notes), dropped)
        return change.carry(stored, lambda data: parser(data, model, notes), model, dropped, is_input=is_input)
    except ValidationError as error:
        raise _misfit(workflow, error, is_input=is_input) from None


def _misfit(workflow: Workflow[Any], error: ValidationError, *, is_input: bool) -> Unfit:
    what = "The input" if is_input else "The saved state"
    message = f'{what} does not fit "{workflow.name}" as this worker defines it: {describe_faults(error.errors())}.'
    return Unfit(message, code="SCHEMA_VALIDATION_ERROR")
