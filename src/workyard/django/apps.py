"""The entry for INSTALLED_APPS."""

from django.apps import AppConfig

from workyard.django.project import read_settings


class WorkyardConfig(AppConfig):
    name = "workyard.django"
    label = "workyard"
    verbose_name = "Workyard"

    def ready(self) -> None:
        read_settings()  # so that a mistake stops the project as it starts
