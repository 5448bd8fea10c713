"""Django can be set up only once in a process, so the tests in tests/apps/django_project.py run in one of their own."""

import subprocess
import sys

import pytest

from tests.harness.fleet import ROOT


@pytest.mark.slow
def test_the_django_app_keeps_its_promises(tmp_path):
    command = [sys.executable, "-m", "pytest", "-q", "-n0", "-p", "no:cacheprovider", f"--basetemp={tmp_path}"]
    done = subprocess.run([*command, "tests/apps/django_project.py"], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-2000:]
