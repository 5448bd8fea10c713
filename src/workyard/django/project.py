"""What a project's `WORKYARD` setting makes: its settings, its manager and its app."""

import os
from functools import cache
from typing import TYPE_CHECKING, Any

from django.conf import settings as django_settings
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.utils.module_loading import autodiscover_modules, import_string

from workyard.managers import GeneralManager
from workyard.schemas.errors import ConfigurationError
from workyard.schemas.settings import Settings, load_settings
from workyard.store.store import Store

if TYPE_CHECKING:
    from workyard.app import App

WORKER_APP = "workyard.django.worker:app"
_OF_THE_APP = ("CELERY", "BEAT", "BUILTINS", "MIDDLEWARE")


def _given() -> dict[str, Any]:
    return dict(getattr(django_settings, "WORKYARD", {}))


def _overrides() -> dict[str, Any]:
    return {name: value for name, value in _given().items() if name not in _OF_THE_APP and value is not None}


def read_settings() -> Settings:
    """`WORKYARD` outranks the environment."""
    known = [name.upper() for name in Settings.model_fields if name != "app"]
    if unknown := [name for name in _overrides() if name not in known]:
        raise ImproperlyConfigured(
            f"WORKYARD has no key {unknown[0]!r}. Its keys are {', '.join(_OF_THE_APP)}, "
            "and Workyard's settings without their prefix, such as REDIS_URL."
        )
    try:
        return load_settings(**{name.lower(): value for name, value in _overrides().items()})
    except ConfigurationError as error:
        raise ImproperlyConfigured(f"WORKYARD is wrong: {error.message}") from None


def environment() -> dict[str, str]:
    """The settings for a `workyard` command, and for the processes that it starts."""
    return {"WORKYARD_APP": WORKER_APP} | {
        f"WORKYARD_{name}": ",".join(value) if isinstance(value, list | tuple) else str(value)
        for name, value in _overrides().items()
    }


def get_manager() -> GeneralManager:
    """This process's manager."""
    return _manager(os.getpid())


@cache
def _manager(pid: int) -> GeneralManager:
    return GeneralManager(Store(read_settings()), middleware=_middleware())


def _middleware() -> list[Any]:
    return [import_string(path)() for path in _given().get("MIDDLEWARE", ())]


@cache
def get_app() -> "App":
    from workyard.app import App
    from workyard.django.connections import DatabaseConnections

    given = _given()
    options = {name.lower(): given[name] for name in ("BUILTINS", "BEAT") if name in given}
    app = App(celery=import_string(given["CELERY"]) if given.get("CELERY") else None, **options)
    for middleware in (DatabaseConnections(), *_middleware()):
        app.use(middleware)
    return app


def load_app() -> "App":
    """The app with the kinds of every installed app's `jobs.py`, as a worker has it. Give it to a test's `Yard`."""
    autodiscover_modules("jobs")
    return get_app()


def _forget_the_manager(setting: str, **_: Any) -> None:
    if setting == "WORKYARD":
        _manager.cache_clear()


setting_changed.connect(_forget_the_manager)
