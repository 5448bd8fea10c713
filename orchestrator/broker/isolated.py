"""A Celery app that leaves alone the one that its process may already have."""

from typing import Any

from celery import Celery
from celery.app.utils import Settings
from celery.loaders.app import AppLoader


def _configured(name: str, otherwise: str) -> property:
    return property(lambda conf: conf.get(name) or conf.get(otherwise))


class _OwnSettings(Settings):  # type: ignore[misc]
    """Celery lets CELERY_BROKER_URL and its like outrank what an app is given."""

    broker_url = _configured("broker_url", "broker_url")
    broker_read_url = _configured("broker_read_url", "broker_url")
    broker_write_url = _configured("broker_write_url", "broker_url")
    result_backend = None


class _OwnLoader(AppLoader):  # type: ignore[misc]
    def read_configuration(self, env: str = "") -> None:
        """It would import CELERY_CONFIG_MODULE."""


class IsolatedCelery(Celery):  # type: ignore[misc]
    """It never becomes the current or default app, adopts no shared task, and reads no CELERY_* variable."""

    def __init__(self, main: str, **options: Any) -> None:
        super().__init__(main, loader=f"{__name__}:_OwnLoader", set_as_current=False, **options)

    def set_current(self) -> None:
        """A worker calls this, and `set_default`, as it starts."""

    def set_default(self) -> None:
        pass

    def _task_from_fun(self, *arguments: Any, **options: Any) -> None:
        """Every app is offered every decorated task. Ours are classes, given to `register_task`."""

    def _load_config(self) -> Any:
        conf = super()._load_config()
        object.__setattr__(conf, "__class__", _OwnSettings)
        return conf
