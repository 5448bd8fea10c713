"""Calls a phase's function, which may be async."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any


class Invoker:
    def __init__(self) -> None:
        self._local = threading.local()

    def invoke(self, function: Callable[[], Any], around: AbstractContextManager[None]) -> Any:
        with around:
            value = function()
            if inspect.iscoroutine(value):
                # One loop for good, so that clients made on it last from step to step.
                self._local.loop = getattr(self._local, "loop", None) or asyncio.Runner()
                value = self._local.loop.run(value, context=contextvars.copy_context())
        return value

    def close(self) -> None:
        if loop := self._local.__dict__.pop("loop", None):
            loop.close()
