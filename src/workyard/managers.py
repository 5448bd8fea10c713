"""The managers as users get them, which know the start hooks of the built-in kinds."""

from workyard.orchestrator.client import async_manager, manager
from workyard.schemas.extras import require
from workyard.schemas.jobs import Reply
from workyard.workers.kinds.start_hooks import START_HOOKS


class GeneralManager(manager.GeneralManager):
    __doc__ = manager.GeneralManager.__doc__
    _start_hooks = START_HOOKS

    def handle(self, text: str, *, conversation: str = "default") -> Reply:
        """Act on a chat message, and reply at once."""
        require("Chat", "agents")
        return super().handle(text, conversation=conversation)


class AsyncGeneralManager(async_manager.AsyncGeneralManager):
    __doc__ = async_manager.AsyncGeneralManager.__doc__
    _sync_class = GeneralManager
