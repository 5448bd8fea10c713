"""Whether a job that another definition of its kind began can go on under this one. These are pure rules.

Adding a phase, adding a field with a default and removing a field need no help. Whatever could change a result stops
the job with DEFINITION_CHANGED.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from workyard.orchestrator.definitions.workflow import Workflow
from workyard.schemas import codec
from workyard.schemas.catalog import Definition
from workyard.schemas.errors import FatalError, describe_faults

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
        if self.outdated and (missing := [name for name in ahead if name not in new]):
            raise self._behind(f'the phase "{missing[0]}"')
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
        if self.version != self.workflow.version:
            return Carried(self._migrated(document, extras, parse), dropped)
        value = self._parsed(document, extras, parse, model)
        shown, given = (
            set(
                _paths(
                    value.model_dump(mode="json", by_alias=is_input, exclude_unset=unset, warnings=False, fallback=str)
                )
            )
            for unset in (False, True)
        )
        lost = _topmost(
            {path for path in _paths(document) if path not in shown and (path[1:] or path[0] not in model.model_fields)}
        )
        known = (self.old.fields or ()) if is_input else ()  # an input may have left out fields that are not new
        gained = [path for path in _topmost(shown - given) if path[-1] not in known]
        if lost and self.outdated:
            raise self._behind(f"the field {_names(lost)}")
        if lost and gained:
            raise self._renamed(lost, gained)
        if lost:
            self.notes.append(
                f'"{self.workflow.name}" no longer has the field {_names(lost)}, so the job went on without it.'
            )
        return Carried(value, dropped | {path[0]: document[path[0]] for path in lost if not path[1:]})

    def _migrated(self, document: Any, extras: codec.Extras | None, parse: Parse) -> BaseModel:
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
            return parse(codec.pack(codec.json_value(document, "What the migration returned"), extras))
        except ValidationError as error:
            raise Unfit(
                f'After its migration, the job does not fit "{name}": {describe_faults(error.errors())}.'
            ) from None

    def _parsed(
        self, document: dict[str, Any], extras: codec.Extras | None, parse: Parse, model: type[BaseModel]
    ) -> BaseModel:
        try:
            return parse(codec.pack(document, extras))
        except ValidationError as error:
            unknown: list[Path] = [(name,) for name in document if name not in model.model_fields]
            missing = [tuple(map(str, fault["loc"])) for fault in error.errors() if fault["type"] == "missing"]
            if unknown and missing:
                raise self._renamed(unknown, missing) from None
            forbidden = {fault["loc"] for fault in error.errors() if fault["type"] == "extra_forbidden"}
            return parse(codec.pack({name: v for name, v in document.items() if (name,) not in forbidden}, extras))

    def _renamed(self, lost: list[Path], gained: list[Path]) -> Unfit:
        version = self.workflow.version
        return Unfit(
            f'The job has {_names(lost)}, which "{self.workflow.name}" no longer has, '
            f"and lacks the new {_names(gained)}. "
            f"That may be a rename. Deploy it with version={version + 1} and migrate={{{version}: function}}, "
            "then retry the job."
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


def _topmost(paths: set[Path]) -> list[Path]:
    return sorted(path for path in paths if path[:-1] not in paths)


def _names(paths: list[Path]) -> str:
    return ", ".join(f'"{".".join(path)}"' for path in paths[:10])
