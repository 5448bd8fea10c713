"""What an app publishes to the catalog: its definitions, messages, tools and capacities, and its workers' profile."""

import hashlib
from collections.abc import Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from workyard.orchestrator.definitions.fingerprints import field_names
from workyard.schemas.catalog import Definition, Profile
from workyard.schemas.errors import ConfigurationError
from workyard.schemas.settings import Settings
from workyard.schemas.values import dump
from workyard.toolbox.locks.definitions import group_lock

if TYPE_CHECKING:
    from workyard.orchestrator.definitions.registry import Registry
    from workyard.orchestrator.definitions.workflow import Workflow


def revision_of(entry: bytes) -> str:
    return hashlib.sha256(entry).hexdigest()[:12]


def catalog_tables(registry: "Registry", default_model: str | None) -> dict[str, dict[str, str]]:
    """The entries for each of the catalog's hashes."""
    definitions = {workflow: _definition(workflow, default_model) for workflow in registry.workflows.values()}
    return {
        "kinds": {workflow.name: definition.info for workflow, definition in definitions.items()},
        "definitions": {w.fingerprint: definition.model_dump_json() for w, definition in definitions.items()},
        "routes": {name: route for definition in definitions.values() for name, route in definition.routes.items()},
        "tools": {name: tool.describe().model_dump_json() for name, tool in registry.toolbox.tools.items()},
        "groups": {name: group.model_dump_json() for name, group in registry.toolbox.groups.items()},
        "models": {name: model.model_dump_json() for name, model in registry.models.items()},
        "locks": {name: dump(lock) for name, lock in registry.toolbox.locks().items()},
        "fleet_slots": {group_lock(g.name): dump(g.slots) for g in registry.toolbox.groups.values() if g.slots},
    }


def profile_of(registry: "Registry", queues: Sequence[str], settings: Settings) -> Profile:
    per_host = [name for name, group in registry.toolbox.groups.items() if group.per_host]
    if unknown := settings.slots.keys() - set(per_host):
        message = f'This worker names slots of "{min(unknown)}", which the app does not define with per_host=True.'
        raise ConfigurationError(message)
    tasks = {name: workflow.task_queues() for name, workflow in registry.workflows.items()}
    profile = Profile(
        queues=sorted(queues),
        definitions={name: workflow.fingerprint for name, workflow in registry.workflows.items()},
        knows={name: list(phases) for name, phases in tasks.items()},
        serves={name: [phase for phase, queue in phases.items() if queue in queues] for name, phases in tasks.items()},
        tools=sorted(name for name, tool in registry.toolbox.tools.items() if tool.queue in (None, *queues)),
        host=settings.host if per_host else None,
        slots=settings.slots,
    )
    return profile.model_copy(update={"id": revision_of(profile.model_dump_json().encode())})


def _definition(workflow: "Workflow[Any]", default_model: str | None) -> Definition:
    info = workflow.describe(default_model).model_dump_json()
    routes = {workflow.name: f"{revision_of(info.encode())} {workflow.fingerprint} {workflow.version}"}
    routes[f"{workflow.name} limits"] = dump(workflow.limits) if workflow.limits else ""
    if find_spec("celery"):  # a server without it leaves the messages to the workers
        from workyard.orchestrator.broker.canvas import message_template

        for phase, queue in workflow.task_queues().items():
            routes[f"{workflow.name}:{phase}"] = (
                f"{queue}\n{message_template(workflow.name, workflow.path_from(phase))}"
            )
    return Definition(
        phases=list(workflow.phases),
        fields=field_names(workflow.input),
        state_fields=field_names(workflow.state),
        info=info,
        routes=routes,
    )
