"""Whether a job that another definition of its kind began can go on under this one. These are pure rules.

Adding a phase, adding a field with a default and removing a field need no help. Whatever could change a result stops
the job with DEFINITION_CHANGED.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from workyard.orchestrator.definitions.fingerprints import field_names
from workyard.orchestrator.definitions.workflow import Workflow
from workyard.schemas import codec
from workyard.schemas.catalog import Definition
from workyard.schemas.errors import FatalError, InvalidInput, describe_faults

Path = tuple[str, ...]
Parse = Callable[[bytes], BaseModel]


class Unfit(FatalError):
    """The job cannot go on under this definition. It loses nothing, and goes on with `retry` under one that fits."""

    code = "DEFINITION_CHANGED"


class Carried(NamedTuple):
    value: BaseModel
    dropped: dict[str, Any]
    """The fields that this definition lacks. They are kept aside, should a later one have them again."""


@dataclass(frozen=True)
class Change:
    workflow: Workflow[Any]
    old: Definition
    version: int
    outdated: bool = False
    """The job's definition is the newest in the catalog, so it is this worker that is behind."""
    notes: list[str] = field(default_factory=list)

    def check_phases(self, current: str, *, fresh: bool) -> None:
        """`fresh` says that the job has done nothing yet."""
        known, new = self.workflow.phases_by_any_name(), list(self.workflow.phases)
        old = [known[name].name if name in known else name for name in self.old.phases]
        if current not in old:
            return
        done, ahead = set(old[: old.index(current)]), old[old.index(current) + 1 :]
        for name in (name for name in ahead if name not in new):
            if self.outdated:
                raise self._behind(f'the phase "{name}"')
            self.notes.append(
                f'"{self.workflow.name}" no longer has the phase "{name}", so the job went on without it.'
            )
        before, after = new[: new.index(current)], new[new.index(current) + 1 :]
        moved = [f'"{name}" now comes after it, and would run again' for name in after if name in done]
        moved += [f'"{name}" now comes before it, and would be skipped' for name in before if name in ahead]
        if moved and not fresh:
            raise Unfit(
                f'The job is in phase "{current}" of "{self.workflow.name}", and {"; ".join(moved)}. '
                "Say where it goes on, with retry(job_id, phase=...)."
            )

    def carry(
        self, stored: bytes, parse: Parse, model: type[BaseModel], dropped: dict[str, Any], *, is_input: bool
    ) -> Carried:
        """An input or a state as this definition reads it."""
        document, extras = codec.unpack(stored)
        document = {name: value for name, value in dropped.items() if name in model.model_fields} | document
        dropped = {name: value for name, value in dropped.items() if name not in document}
        before = set(_paths(document))
        if migrated := self.version != self.workflow.version:
            document = self._migrated(document)
        value = self._parsed(document, extras, parse, model, migrated=migrated)
        stored_paths, declared = set(_paths(document)), set(field_names(model))
        was_declared = set((self.old.fields if is_input else self.old.state_fields) or ())
        shown = _shown(value, by_alias=False) | _shown(value, by_alias=is_input)
        # A model that allows extras still shows a field that it has stopped declaring.
        gone = {path for path in stored_paths if path not in shown or _declared_as(path) in was_declared - declared}
        if migrated and model is not self.workflow.state:  # a migration may add what only the state has
            gone &= before
        lost = _topmost(_unread(gone, document, model, is_input=is_input))
        gained = [
            path
            for path in _topmost(_defaulted(value, stored_paths, is_input=is_input))
            if _declared_as(path) not in was_declared  # which an input may have left out
        ]
        if lost and self.outdated:
            raise self._behind(f"the field {_names(lost)}")
        if lost and gained:
            raise self._renamed(lost, gained, migrated=migrated)
        if lost:
            self.notes.append(
                f'"{self.workflow.name}" no longer has the field {_names(lost)}, so the job went on without it.'
            )
        return Carried(value, dropped | {path[0]: document[path[0]] for path in lost if not path[1:]})

    def _migrated(self, document: Any) -> Any:
        name, version = self.workflow.name, self.workflow.version
        if self.version > version:
            raise self._behind(f"version {self.version}")
        for old in range(self.version, version):
            if old not in self.workflow.migrate:
                raise Unfit(
                    f'The job has version {self.version} of "{name}", which is now at {version}. '
                    f"Deploy it with migrate={{{old}: function}}, then retry the job."
                )
            try:
                document = self.workflow.migrate[old](document)
            except Exception as error:
                raise Unfit(f'The migration of "{name}" from version {old} raised {error!r}.') from error
            if not isinstance(document, dict):
                raise Unfit(
                    f'The migration of "{name}" from version {old} must return a dict, not {type(document).__name__}.'
                )
        try:
            return codec.json_value(document, f'What the migration of "{name}" returned')
        except InvalidInput as error:
            raise Unfit(error.message) from None

    def _parsed(
        self, document: Any, extras: codec.Extras | None, parse: Parse, model: type[BaseModel], *, migrated: bool
    ) -> BaseModel:
        try:
            return parse(codec.pack(document, extras))
        except ValidationError as error:
            faults = error.errors()
            forbidden = {_path_of(fault["loc"]) for fault in faults if fault["type"] == "extra_forbidden"}
            if all(fault["type"] == "extra_forbidden" for fault in faults):
                return parse(codec.pack(_without(document, forbidden), extras))
            if migrated:
                message = f'After its migration, the job does not fit "{self.workflow.name}": '
                raise Unfit(f"{message}{describe_faults(faults)}.") from None
            missing = sorted({_path_of(fault["loc"]) for fault in faults if fault["type"] == "missing"})
            declared, holders = field_names(model), {path[:-1] for path in missing}
            unknown = {p for p in _paths(document) if p[:-1] in holders and _declared_as(p) not in declared}
            if unknown:
                raise self._renamed(sorted(unknown), missing, migrated=False) from None
            raise

    def _renamed(self, lost: list[Path], gained: list[Path], *, migrated: bool) -> Unfit:
        version = self.workflow.version
        advice = (
            "Have the migration rename or remove the old field"
            if migrated
            else f"Deploy it with version={version + 1} and migrate={{{version}: function}}"
        )
        return Unfit(
            f'The job has {_names(lost)}, which "{self.workflow.name}" no longer has, and lacks the new '
            f"{_names(gained)}. That may be a rename. {advice}, then retry the job."
        )

    def _behind(self, what: str) -> Unfit:
        return Unfit(
            f'The job needs {what} of "{self.workflow.name}", which no live worker has. Deploy that, '
            "then retry the job."
        )


def _paths(value: Any, above: Path = ()) -> Iterator[Path]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield (*above, name)
            yield from _paths(item, (*above, name))
    elif isinstance(value, list):
        for item in value:
            yield from _paths(item, above)


def _path_of(location: tuple[int | str, ...]) -> Path:
    return tuple(part for part in location if isinstance(part, str))


def _without(value: Any, paths: set[Path], above: Path = ()) -> Any:
    if isinstance(value, dict):
        return {k: _without(item, paths, (*above, k)) for k, item in value.items() if (*above, k) not in paths}
    return [_without(item, paths, above) for item in value] if isinstance(value, list) else value


def _declared_as(path: Path) -> str:
    """As `field_names` has it."""
    return f".{path[-1]}" if path[1:] else path[0]


def _shown(value: BaseModel, **options: Any) -> set[Path]:
    return set(_paths(value.model_dump(mode="json", warnings=False, fallback=str, round_trip=True, **options)))


def _unread(paths: set[Path], document: Any, model: type[BaseModel], *, is_input: bool) -> set[Path]:
    """Without those that the model reads after all, through an alias or a validator."""
    try:
        if paths:
            names = {} if is_input else {"by_alias": False, "by_name": True}
            model.model_validate_json(to_json(document), extra="forbid", **names)
    except ValidationError as error:
        if any(fault["type"] != "extra_forbidden" for fault in error.errors()):
            return paths
        unread = {fault["loc"][-1] for fault in error.errors()}
        return {path for path in paths if path[-1] in unread}
    return set()


def _defaulted(value: BaseModel, stored: set[Path], *, is_input: bool) -> set[Path]:
    """The fields that nothing stored gave a value. A dataclass does not know which of its fields were set."""
    unset = _shown(value, by_alias=is_input) - _shown(value, by_alias=is_input, exclude_unset=True)
    inner = {path for path in _shown(value, by_alias=is_input) - stored if path[1:] and path[:-1] in stored}
    return unset | (inner - _shown(value, by_alias=is_input, exclude_defaults=True))


def _topmost(paths: set[Path]) -> list[Path]:
    return sorted(path for path in paths if path[:-1] not in paths)


def _names(paths: list[Path]) -> str:
    return ", ".join(f'"{".".join(path)}"' for path in paths[:10])
