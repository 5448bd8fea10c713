"""Workyard in a Django project. Add "workyard.django" to INSTALLED_APPS, and put its settings in `WORKYARD`."""

from typing import TYPE_CHECKING, Any

from workyard.django import project
from workyard.django.outbox import relay, start_on_commit
from workyard.django.project import get_manager, load_app

if TYPE_CHECKING:
    from workyard.app import App

app: "App"
"""The project's `App`, on which each `jobs.py` defines its kinds. It is made on first use."""

__all__ = ["app", "get_manager", "load_app", "relay", "start_on_commit"]


def __getattr__(name: str) -> Any:
    if name == "app":
        return project.get_app()
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
