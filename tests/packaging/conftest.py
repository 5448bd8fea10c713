import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.harness.fleet import ROOT


def call(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Environment:
    """A new virtual environment, whose programs run with nothing of the repository in reach."""

    def __init__(self, folder):
        self.folder = folder
        self.bin = folder / "venv/bin"
        call("uv", "venv", "--python", sys.executable, folder / "venv", cwd=folder)

    def install(self, *arguments):
        call("uv", "pip", "install", "--python", self.bin / "python", *arguments, cwd=self.folder)
        return self

    def packages(self):
        listed = call("uv", "pip", "list", "--python", self.bin / "python", "--format", "json", cwd=self.folder)
        return {package["name"]: package["version"] for package in json.loads(listed)}

    def run(self, program, *arguments, **settings):
        env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        env |= {f"WORKYARD_{name.upper()}": value for name, value in settings.items()}
        options = {"env": env, "cwd": self.folder, "stdin": subprocess.DEVNULL, "timeout": 120}
        return subprocess.run([self.bin / program, *arguments], capture_output=True, text=True, **options)


@pytest.fixture
def environment(repository, tmp_path_factory):
    return Environment(tmp_path_factory.mktemp("installed"))


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """A git repository of the working tree, so that changes are tested before they are committed."""
    if not (shutil.which("uv") and shutil.which("git") and (ROOT / ".git").exists()):
        pytest.skip("needs uv, git and a clone")
    folder = tmp_path_factory.mktemp("repository")
    call("git", "init", folder)
    call("git", f"--git-dir={folder}/.git", f"--work-tree={ROOT}", "add", "--all", cwd=ROOT)
    call("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "Test", cwd=folder)
    call("git", "reset", "--hard", cwd=folder)
    return folder


@pytest.fixture(scope="session")
def built(repository, tmp_path_factory):
    """A folder with both sdists, and the wheels that are built from them."""
    folder = tmp_path_factory.mktemp("dist")
    for project in (repository, repository / "slim"):
        call("uv", "build", "--out-dir", folder, cwd=project)
    return folder


@pytest.fixture(scope="session")
def locked(repository, tmp_path_factory):
    """Arguments that hold an install to the versions in uv.lock."""
    path = tmp_path_factory.mktemp("locked") / "constraints.txt"
    path.write_text(call("uv", "export", "--frozen", "--no-dev", "--no-emit-project", "--no-hashes", cwd=repository))
    return "--constraints", path
