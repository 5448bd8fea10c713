"""While a `Yard` is open, a manager that would reach the default Redis reaches the yard's instead."""
# ruff: noqa: SLF001

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from workyard.orchestrator.client.async_manager import AsyncGeneralManager
from workyard.orchestrator.client.job_reader import JobReader
from workyard.orchestrator.client.manager import GeneralManager
from workyard.schemas.jobs import JobResult
from workyard.schemas.settings import load_settings
from workyard.store.store import Store

_CLASSES: tuple[Any, ...] = (GeneralManager, AsyncGeneralManager)
_open: list["_Redirect"] = []


class _WorkingReader(JobReader):
    """Code that waits for a result would wait in vain for a worker that only the test moves."""

    def __init__(self, store: Store, work: Callable[[], object]) -> None:
        super().__init__(store)
        self._work = work

    def result(self, job_id: str) -> JobResult | None:
        self._work()
        return super().result(job_id)


class _Redirect:
    def __init__(self, store: Store, work: Callable[[], object]) -> None:
        self._store = store
        self._work = work
        self._default = load_settings()
        self.twins: dict[object, Any] = {}

    def twin_of(self, manager: object, own: dict[str, Any]) -> Any:
        store = own["_store"]
        address = store.settings.redis_url, store.settings.namespace
        if type(store) is not Store or address != (self._default.redis_url, self._default.namespace):
            return None
        if manager not in self.twins:
            starter = vars(own.get("_sync", manager))["_starter"]
            twin: Any = type(manager).__new__(type(manager))  # a subclass's constructor has parameters of its own
            base = next(kind for kind in _CLASSES if isinstance(manager, kind))
            base.__init__(twin, self._store, middleware=starter._middleware)
            twin._reader = _WorkingReader(self._store, self._work)
            self.twins[manager] = twin
        return self.twins[manager]


def _attribute(manager: object, name: str) -> Any:
    """Each use is redirected, and not the constructor, because most managers are made when a module is imported."""
    own = object.__getattribute__(manager, "__dict__")
    if name in own and "_watcher" in own and (twin := _open[-1].twin_of(manager, own)) and name in vars(twin):
        return vars(twin)[name]
    return object.__getattribute__(manager, name)


@contextmanager
def redirected(store: Store, work: Callable[[], object]) -> Iterator[None]:
    """The yard that was opened last gets them."""
    _open.append(redirect := _Redirect(store, work))
    for kind in _CLASSES:
        kind.__getattribute__ = _attribute
    try:
        yield
    finally:
        for kind in _CLASSES if len(_open) == 1 else ():
            del kind.__getattribute__
        _open.remove(redirect)
        for twin in redirect.twins.values():
            twin._watcher.close()
