"""The check of a context against its published JSON Schema."""

import json
from functools import cache
from importlib.resources import files

from jsonschema import Draft7Validator
from jsonschema.exceptions import best_match

from workyard.schemas.errors import FatalError
from workyard.schemas.values import shorten
from workyard.workers.kinds.diagram.workflow.context import WorkflowContext

SCHEMA_FILE = files("workyard") / "schemas" / "workflow-context-v5.schema.json"


@cache
def _validator() -> Draft7Validator:
    return Draft7Validator(json.loads(SCHEMA_FILE.read_text("utf-8")))


def check_context(context: WorkflowContext) -> None:
    if breach := best_match(_validator().iter_errors(context.model_dump(mode="json", warnings=False))):
        where = ".".join(map(str, breach.absolute_path)) or "its top"
        message = f"The context breaks {SCHEMA_FILE.name} at {where}: {shorten(breach.message, 200)}."
        raise FatalError(message, code="SCHEMA_VALIDATION_ERROR")
