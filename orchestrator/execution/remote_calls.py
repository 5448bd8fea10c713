"""A call of a tool whose workers do not have the caller's kind. It runs as a child job of the kind `tool`."""

from functools import partial
from typing import Any

from workyard.orchestrator.client.start_request import StartRequest
from workyard.orchestrator.client.starting import Starter
from workyard.orchestrator.definitions.catalog import Catalog
from workyard.orchestrator.execution import children
from workyard.orchestrator.execution.step import Step
from workyard.schemas.errors import InvalidInput, ToolError
from workyard.toolbox.call_record import CallRecord


class RemoteCalls:
    def __init__(self, step: Step, starter: Starter) -> None:
        self._step = step
        self._starter = starter

    def start(self, record: CallRecord) -> None:
        tool = self._step.read(partial(Catalog(self._step.store).tool, record.name))
        if tool and tool.undoable:
            message = f'Tool "{tool.name}" has an `undo`, so a worker must have both it and the kind of this job.'
            raise ToolError(message, code="UNKNOWN_TOOL")
        request = StartRequest(
            "tool", {"tool": record.name, "args": record.args}, priority=self._step.record["priority"]
        )
        try:
            children.create(self._step, self._starter, [request], record.field, record.entry, on_parent_end="cancel")
        except InvalidInput as error:
            raise ToolError(error.message, code="INVALID_ARGUMENTS") from None

    def result(self, record: CallRecord) -> Any:
        (result,) = children.wait_for_all(self._step, record.entry["children"])
        if result.error:
            raise ToolError(f"{result.error.message} (job {result.id})", code=result.error.code)
        return result.output
