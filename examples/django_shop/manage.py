"""A shop on Django and Postgres, where Workyard fulfils orders beside the shop's own Celery worker.

docs/how-to/django.md says how to run it.
"""

import os
import sys

from django.core.management import execute_from_command_line

if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")
    execute_from_command_line(sys.argv)
