"""The calls that undo a job's work: registered by its phases, and made when it fails or is canceled."""

import json
import uuid
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from workyard.orchestrator.execution.step import Step
from workyard.schemas.values import dump
from workyard.toolbox.box import ToolBox
from workyard.toolbox.call import Call
from workyard.toolbox.spec import ToolSpec
from workyard.toolbox.undo import undoing


def register(step: Step, toolbox: ToolBox, name: str, args: Mapping[str, Any]) -> None:
    field, entry = step.journal.next(f"compensate {name}", args)
    if "registered" not in entry:
        tool = toolbox.get(name)
        encoded = tool.encode_arguments(args)
        tool.bind_encoded(encoded.value, encoded.extras)  # a mistake must show now, not when all else has failed
        call = {"tool": name, "id": str(uuid.uuid4()), "args": encoded.value, "extras": encoded.extras}
        step.journal.write(field, entry | {"registered": True}, compensation=dump(call))


def run_newest(step: Step, toolbox: ToolBox) -> None:
    """Make the call that the step's claim brought."""
    stored = json.loads(step.state)
    name, home = stored["tool"], stored.get("host")
    call = Call(step, toolbox, name, stored["args"], None, key=stored["id"], call_id=stored["id"], home=home)

    def compensating(tool: ToolSpec) -> tuple[ToolSpec, Mapping[str, Any]]:
        if "result" in stored:
            tool, args = undoing(toolbox, tool, stored)
        else:
            args = tool.bind_encoded(stored["args"], stored["extras"]).values
        # A compensation is not itself undone, and another job's cached result undoes nothing.
        return replace(tool, undo=None, cache_ttl=None), args

    call.make(compensating)
    if home not in (None, step.settings.host):
        step.note(f'"{name}" ran on host "{home}", and was undone on "{step.settings.host}".')
