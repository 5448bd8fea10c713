"""Workyard: a durable job queue for AI agents and pipelines that share scarce tools.

The public interface is the names here, `workyard.testing` and `workyard.reference`. Every other module is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from workyard.schemas.extras import naming_extras

if TYPE_CHECKING:
    from workyard.app import App
    from workyard.managers import AsyncGeneralManager, GeneralManager
    from workyard.orchestrator.client.start_request import BatchItem, StartRequest
    from workyard.orchestrator.definitions.workflow import Finish, Goto, Workflow
    from workyard.orchestrator.execution.context import Context
    from workyard.orchestrator.execution.current import current_context
    from workyard.orchestrator.execution.task_calls import ChildFailed
    from workyard.orchestrator.tracing import Tracing
    from workyard.schemas.admission import KeyLimits, Limits, Schedule
    from workyard.schemas.errors import (
        ConfigurationError,
        Conflict,
        DefinitionError,
        FatalError,
        Forbidden,
        InvalidInput,
        LimitExceeded,
        NotFound,
        RecoverableError,
        RedisUnavailable,
        ResultTimeout,
        SlotFaulty,
        SlotLost,
        ToolError,
        ToolRejected,
        TooManyJobs,
        TransientError,
        UnknownKind,
        WaitTimeout,
        WorkyardError,
    )
    from workyard.schemas.jobs import (
        Artifact,
        Checkpoint,
        Delta,
        ErrorRecord,
        Event,
        Job,
        JobError,
        JobResult,
        Page,
        Progress,
        Question,
        Reply,
        Waiting,
    )
    from workyard.schemas.middleware import Middleware, ModelCall
    from workyard.schemas.models import Price
    from workyard.schemas.retries import Retry
    from workyard.schemas.threads import Thread
    from workyard.toolbox.context import ToolContext

__version__ = "0.2.0"  # not from the metadata, as two distributions hold this package

# Imported on first use, so that a producer never loads Celery or LangChain.
_MODULES = {
    "app": ["App"],
    "managers": ["AsyncGeneralManager", "GeneralManager"],
    "orchestrator.execution.context": ["Context"],
    "orchestrator.execution.current": ["current_context"],
    "orchestrator.execution.task_calls": ["ChildFailed"],
    "orchestrator.definitions.workflow": ["Finish", "Goto", "Workflow"],
    "orchestrator.client.start_request": ["BatchItem", "StartRequest"],
    "schemas.admission": ["KeyLimits", "Limits", "Schedule"],
    "schemas.threads": ["Thread"],
    "schemas.models": ["Price"],
    "schemas.retries": ["Retry"],
    "schemas.middleware": ["Middleware", "ModelCall"],
    "orchestrator.tracing": ["Tracing"],
    "schemas.errors": [
        "ConfigurationError",
        "Conflict",
        "DefinitionError",
        "FatalError",
        "Forbidden",
        "InvalidInput",
        "LimitExceeded",
        "NotFound",
        "RecoverableError",
        "RedisUnavailable",
        "ResultTimeout",
        "SlotFaulty",
        "SlotLost",
        "TooManyJobs",
        "ToolError",
        "ToolRejected",
        "TransientError",
        "UnknownKind",
        "WaitTimeout",
        "WorkyardError",
    ],
    "schemas.jobs": [
        "Artifact",
        "Checkpoint",
        "Delta",
        "ErrorRecord",
        "Event",
        "Job",
        "JobError",
        "JobResult",
        "Page",
        "Progress",
        "Question",
        "Waiting",
        "Reply",
    ],
    "toolbox.context": ["ToolContext"],
}

__all__ = [
    "App",
    "Artifact",
    "AsyncGeneralManager",
    "BatchItem",
    "Checkpoint",
    "ChildFailed",
    "ConfigurationError",
    "Conflict",
    "Context",
    "DefinitionError",
    "Delta",
    "ErrorRecord",
    "Event",
    "FatalError",
    "Finish",
    "Forbidden",
    "GeneralManager",
    "Goto",
    "InvalidInput",
    "Job",
    "JobError",
    "JobResult",
    "KeyLimits",
    "LimitExceeded",
    "Limits",
    "Middleware",
    "ModelCall",
    "NotFound",
    "Page",
    "Price",
    "Progress",
    "Question",
    "RecoverableError",
    "RedisUnavailable",
    "Reply",
    "ResultTimeout",
    "Retry",
    "Schedule",
    "SlotFaulty",
    "SlotLost",
    "StartRequest",
    "Thread",
    "TooManyJobs",
    "ToolContext",
    "ToolError",
    "ToolRejected",
    "Tracing",
    "TransientError",
    "UnknownKind",
    "WaitTimeout",
    "Waiting",
    "Workflow",
    "WorkyardError",
    "current_context",
]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            with naming_extras(f"workyard.{name}"):
                value = globals()[name] = getattr(import_module(f"workyard.{module}"), name)
            return value
    raise AttributeError(f"module 'workyard' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
