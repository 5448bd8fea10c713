"""`manage.py workyard`: the `workyard` command with the project's settings and app."""

import argparse
import os
import sys
from typing import Any

from django.core.management.base import BaseCommand, CommandParser
from django.db import DEFAULT_DB_ALIAS

from workyard.django.models import OutboxEntry
from workyard.django.project import environment


class Command(BaseCommand):
    help = "Run a workyard command, such as `worker`, `up` or `list`. `outbox` shows the starts that are not relayed."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--database", default=DEFAULT_DB_ALIAS, help="For `outbox`.")
        parser.add_argument("words", nargs=argparse.REMAINDER, metavar="COMMAND ...")

    def handle(self, *args: Any, words: list[str], database: str, **options: Any) -> None:
        if words == ["outbox"]:
            for entry in OutboxEntry.objects.using(database).order_by("id").iterator():
                self.stdout.write(f"{entry.id}  {entry.kind}  {entry.created_at:%F %T}  {entry.error or 'waiting'}")
            return
        from workyard.__main__ import main

        # The processes of `up` and `run` must find the project where this one did.
        os.environ.update(environment(), PYTHONPATH=os.pathsep.join(filter(None, sys.path)))
        sys.argv = ["workyard", *words]
        main()
