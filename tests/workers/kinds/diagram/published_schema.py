"""The context's JSON Schema as its pydantic model gives it. Run this module to write the published file again."""

import json

from workyard.workers.kinds.diagram.workflow.context import WorkflowContext
from workyard.workers.kinds.diagram.workflow.contract import SCHEMA_FILE


def schema_of_the_model():
    """Written out in full, since following references is most of what a check would cost."""
    schema = WorkflowContext.model_json_schema(ref_template="{model}")
    definitions = schema.pop("$defs")

    def inlined(part):
        if "anyOf" in part:
            value, null = map(inlined, part["anyOf"])
            part = value | part | {"type": [value["type"], null["type"]]}
        part = definitions.get(part.get("$ref"), {}) | part
        part = {word: value for word, value in part.items() if word not in ("$ref", "anyOf", "title", "default")}
        part |= {
            word: inlined(part[word]) for word in ("items", "additionalProperties") if isinstance(part.get(word), dict)
        }
        if "properties" in part:
            part["properties"] = {name: inlined(field) for name, field in part["properties"].items()}
        return part

    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": schema["title"], **inlined(schema)}


if __name__ == "__main__":
    SCHEMA_FILE.write_text(json.dumps(schema_of_the_model(), indent=2) + "\n")
