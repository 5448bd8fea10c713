"""What a tool changes in its run's `deps`. A replay skips the tool, so it has to make that change itself."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, get_type_hints

from pydantic import PydanticUserError, TypeAdapter

from workyard.orchestrator.execution.identity import canonical
from workyard.schemas import codec
from workyard.schemas.errors import FatalError, InvalidInput
from workyard.schemas.patches import adapter_for
from workyard.schemas.steps import Entry

WHOLE = ""


class DepsChanges:
    def __init__(self) -> None:
        self._order = 0
        self._applied: dict[tuple[int, str], int] = {}

    @contextmanager
    def recording(self, deps: Any, entry: Entry) -> Iterator[None]:
        before = _texts(deps)
        yield
        if changed := [name for name, text in _texts(deps).items() if before.get(name) != text]:
            self._order += 1
            entry["deps"] = {"order": self._order, "changed": {name: _encoded(deps, name) for name in changed}}
            self._applied |= {(id(deps), name): self._order for name in changed}

    def replay(self, deps: Any, entry: Entry) -> None:
        """Calls of one turn are replayed in any order, and the latest value wins."""
        if not (record := entry.get("deps")):
            return
        self._order = max(self._order, record["order"])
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
