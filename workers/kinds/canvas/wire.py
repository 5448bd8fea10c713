"""Signatures and values in the form of kombu's JSON. kombu is imported on use, since the slim client may lack it."""

import json
from collections.abc import Mapping
from typing import Any

from workyard.schemas.errors import InvalidInput
from workyard.schemas.values import shorten

KIND = "canvas"
_TYPES = {"celery.map": "xmap", "celery.starmap": "xstarmap", "celery.chunks": "chunks"}
PARTS = {
    "chain": ("tasks",),
    "group": ("tasks",),
    "chord": ("header", "body"),
    **dict.fromkeys(("xmap", "xstarmap", "chunks"), ("task",)),
}


def type_of(signature: Mapping[str, Any]) -> str | None:
    """None for a task. Celery gives maps and chunks no `subtask_type`."""
    return signature.get("subtask_type") or _TYPES.get(str(signature.get("task")))


def encode(value: Any) -> Any:
    """Raises `TypeError` or `ValueError` for what kombu cannot write."""
    from kombu.utils.json import dumps

    return json.loads(dumps(value))


def decode(value: Any) -> Any:
    """Always a copy, which a task may change."""
    from kombu.utils.json import loads

    return loads(json.dumps(value))


def canvas_input(signature: Any, args: Any = (), kwargs: Any = None) -> dict[str, Any]:
    """The input of the job that runs `signature.apply_async(args, kwargs)`."""
    if not isinstance(signature, Mapping):
        raise InvalidInput(f"A canvas is a signature, such as add.s(1, 2), not {shorten(repr(signature), 80)}.")
    try:
        document: dict[str, Any] = encode({"canvas": _plain(signature), "args": args, "kwargs": kwargs})
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"The canvas cannot be written as kombu's JSON: {error}.") from None
    return {name: value for name, value in document.items() if value or name == "canvas"}


def _plain(given: Any) -> Any:
    """A canvas may hold generators, which Celery would read as it sent them."""
    if not isinstance(given, Mapping):
        return given if given is None or isinstance(given, str) else [_plain(item) for item in given]
    signature = {name: value for name, value in dict.items(dict(given)) if value}
    if parts := PARTS.get(type_of(signature) or ""):
        kwargs = signature["kwargs"] = dict(signature.get("kwargs", {}))
        kwargs |= {name: _plain(kwargs.get(name)) for name in parts}
        kwargs |= {"it": list(iter(kwargs["it"]))} if "it" in kwargs else {}
    elif dump_models := getattr(getattr(given, "_type", None), "_dump_pydantic_arguments", None):
        signature["args"], signature["kwargs"] = dump_models(signature.get("args", ()), signature.get("kwargs", {}))
    if options := signature.get("options"):
        signature["options"] = {
            name: _plain(value) if name in ("link", "link_error") else getattr(value, "name", value)  # as of a Queue
            for name, value in options.items()
            if value is not None and name != "chord"  # which `freeze` leaves on a header
        }
    return signature
