"""A test's own function in place of a tool's. The tool's types, locks, approval and retries still apply."""

import inspect
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any

from workyard.orchestrator.definitions.registry import Registry
from workyard.toolbox.signature import BoundCall


def with_fake(
    app: Registry, tool: str | Callable[..., Any], function: Callable[..., Any], undo: Callable[..., Any] | None
) -> Registry:
    """A copy of the app, since other tests share the original."""
    spec = app.toolbox.get(app.toolbox.name_of(tool))
    takes_context = "ctx" in inspect.signature(function).parameters

    def faking(bind: Callable[..., BoundCall]) -> Callable[..., BoundCall]:
        def bind_fake(*args: Any) -> BoundCall:
            call = bind(*args)
            return replace(call, function=lambda ctx: function(**call.values | ({"ctx": ctx} if takes_context else {})))

        return bind_fake

    signature: Any = copy(spec.signature)
    if signature:
        signature.bind = faking(signature.bind)
    fake = replace(spec, signature=signature, bind=faking(spec.bind), connect=lambda: None, undo=undo or spec.undo)
    app = copy(app)
    app.toolbox = copy(app.toolbox)
    app.toolbox.tools = app.toolbox.tools | {spec.name: fake}
    return app
