"""The managers as users get them, which know the start hooks of the built-in kinds."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

from workyard.orchestrator.client import async_manager, manager
from workyard.schemas.extras import naming_extras, require
from workyard.schemas.jobs import Job, Reply
from workyard.workers.kinds.canvas import wire
from workyard.workers.kinds.start_hooks import START_HOOKS


class GeneralManager(manager.GeneralManager):
    __doc__ = manager.GeneralManager.__doc__
    _start_hooks = START_HOOKS

    def start_canvas(
        self,
        signature: Mapping[str, Any],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Job:
        """Run a Celery task or canvas as one job, as `signature.apply_async(args, kwargs)`, with `start`'s options."""
        with naming_extras("start_canvas"):
            job_input = wire.canvas_input(signature, args, kwargs)
        return self.start(wire.KIND, job_input, **options)

    def canvas_result(self, job_id: str, *, timeout: float | None = 30) -> Any:
        """As Celery's `get`: wait for a canvas job, and return its value or raise its task's exception."""
        from workyard.workers.kinds.canvas.failures import value_of

        return value_of(self.result(job_id, timeout=timeout), self.artifact)

    def handle(self, text: str, *, conversation: str = "default", idempotency_key: str | None = None) -> Reply:
        """Act on a chat message, and reply at once. With the same key again, it only repeats its reply."""
        require("Chat", "agents")
        return super().handle(text, conversation=conversation, idempotency_key=idempotency_key)


class AsyncGeneralManager(async_manager.AsyncGeneralManager):
    __doc__ = async_manager.AsyncGeneralManager.__doc__
    _sync_class = GeneralManager
    _sync: GeneralManager

    async def start_canvas(
        self,
        signature: Mapping[str, Any],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Job:
        return await asyncio.to_thread(self._sync.start_canvas, signature, args, kwargs, **options)

    async def canvas_result(self, job_id: str, *, timeout: float | None = 30) -> Any:
        from workyard.workers.kinds.canvas.failures import value_of

        return await asyncio.to_thread(value_of, await self.result(job_id, timeout=timeout), self._sync.artifact)
