"""The managers as users get them, which know the start hooks of the built-in kinds."""

from workyard.orchestrator.client import async_manager, manager
from workyard.workers.kinds.start_hooks import START_HOOKS


class GeneralManager(manager.GeneralManager):
    __doc__ = manager.GeneralManager.__doc__
    _start_hooks = START_HOOKS


class AsyncGeneralManager(async_manager.AsyncGeneralManager):
    __doc__ = async_manager.AsyncGeneralManager.__doc__
    _sync_class = GeneralManager
