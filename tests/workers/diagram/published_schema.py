"""The context's JSON Schema as its pydantic model gives it. Run this module to write the published file again."""

import json

from workyard.workers.diagram.context import WorkflowContext
from workyard.workers.diagram.contract import SCHEMA_FILE


def schema_of_the_model():
    schema = WorkflowContext.model_json_schema(ref_template="#/definitions/{model}")
    definitions = schema.pop("$defs")
    for part in (schema, *definitions.values()):
        for field in part["properties"].values():
            field.pop("title", None)
    return {"$schema": "http://json-schema.org/draft-07/schema#", **schema, "definitions": definitions}


if __name__ == "__main__":
    SCHEMA_FILE.write_text(json.dumps(schema_of_the_model(), indent=2) + "\n")
