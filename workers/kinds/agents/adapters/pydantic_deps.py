"""What a tool changes in its run's `deps`. A replay skips the tool, so it has to make that change itself."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, get_type_hints

from pydantic import PydanticUserError, TypeAdapter

from workyard.orchestrator.execution.framework import Unit
from workyard.orchestrator.execution.identity import canonical
from workyard.schemas import codec
from workyard.schemas.errors import FatalError, InvalidInput
from workyard.schemas.patches import adapter_for
from workyard.schemas.steps import Entry

WHOLE = ""


class DepsChanges:
    def __init__(self) -> None:
        self._order, self._caught_up = 0, False
        self._applied: dict[tuple[int, str], int] = {}
        self._unfinished: set[str] = set()
        self._seen_half_way = defaultdict[str, set[str]](set)
        """By unit: the parts that another unit recorded while this one ran. Those may hold its changes too."""

    @contextmanager
    def recording(self, deps: Any, unit: Unit) -> Iterator[None]:
        if not (self._caught_up or deps is None or "part" in unit.entry):
            # A finished call of this turn may be replayed only after this one has begun.
            self._caught_up = True
            for entry in unit.step.journal.entries():
                self.replay(deps, {} if "part" in entry else entry)
        before = _texts(deps)
        self._unfinished.add(unit.field)
        yield
        self._unfinished.discard(unit.field)
        changed = [name for name, text in _texts(deps).items() if before.get(name) != text]
        if doubtful := self._seen_half_way[unit.field].intersection(changed):
            what = f"deps.{min(doubtful)}".rstrip(".")
            unit.step.note(
                f'"{unit.entry["op"]}" ran again beside a call that had saved {what}. It may have changed that twice.'
            )
        if changed:
            self._order += 1
            values = {name: _encoded(deps, name) for name in changed}
            unit.entry["deps"] = {"order": self._order, "changed": values, "beside": sorted(self._unfinished)}
            self._applied |= {(id(deps), name): self._order for name in changed}

    def replay(self, deps: Any, entry: Entry) -> None:
        """Calls of one turn are replayed in any order, and the latest value wins."""
        if not (record := entry.get("deps")):
            return
        self._order = max(self._order, record["order"])
        for field in record["beside"]:
            self._seen_half_way[field].update(record["changed"])
        for name, stored in record["changed"].items():
            if record["order"] > self._applied.get((id(deps), name), 0):
                self._applied[id(deps), name] = record["order"]
                _restore(deps, name, stored, entry["op"])


def _parts(deps: Any) -> dict[str, Any]:
    if isinstance(deps, dict | list | set):
        return {WHOLE: deps}
    names = [*getattr(deps, "__dict__", ()), *getattr(type(deps), "__slots__", ())]
    return {name: getattr(deps, name, None) for name in names if not name.startswith("_")}


def _texts(deps: Any) -> dict[str, str]:
    return {name: canonical(value) for name, value in _parts(deps).items()}


def _adapter(deps: Any, name: str) -> TypeAdapter[Any]:
    with suppress(NameError, PydanticUserError):
        return adapter_for(get_type_hints(type(deps)).get(name, Any))
    return adapter_for(Any)


def _encoded(deps: Any, name: str) -> list[Any] | None:
    with suppress(InvalidInput):
        encoded = codec.encode(_parts(deps)[name], _adapter(deps, name), "deps", exact=True)
        return [encoded.value, encoded.extras]
    return None


def _restore(deps: Any, name: str, stored: list[Any] | None, tool: str) -> None:
    if stored is None:
        message = (
            f'"{tool}" changed deps{name and "."}{name}, which cannot be stored, so this run would lack that change.'
        )
        raise FatalError(
            f"{message} Keep such state in JSON values or in a store of your own.", code="NONDETERMINISTIC_PHASE"
        )
    value, present = codec.decode(stored[0], stored[1], _adapter(deps, name)), _parts(deps).get(name)
    if isinstance(present, dict | list | set) and type(value) is type(present):
        present.clear()
        present.extend(value) if isinstance(present, list) else present.update(value)
    else:
        object.__setattr__(deps, name, value)
