"""Runs the services of docker-compose.yml as local processes: their own commands, with this machine's addresses."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from tests.harness.fleet import ROOT, Process
from tests.harness.ledger import until
from tests.harness.server import free_port
from workyard.embedded.server import server_command

SECRETS = {"REDIS_PASSWORD": "secret1", "WORKYARD_API_TOKENS": "secret2", "FLOWER_BASIC_AUTH": "admin:secret3"}


def read_services(variables):
    """With Compose's `${NAME:-default}` filled in. A test holds this to `docker compose config`."""

    def fill(match):
        return "$" if match[0] == "$$" else variables.get(match[1]) or match[2] or variables[match[1]]

    text = (ROOT / "docker-compose.yml").read_text()
    return yaml.safe_load(re.sub(r"\$\$|\$\{(\w+)(?::-([^}]*)|:\?[^}]*)?\}", fill, text))["services"]


class LocalCompose:
    def __init__(self, folder):
        self.folder = folder
        self.services = read_services(SECRETS | {"WORKER_CONCURRENCY": "1"})
        self.ports = {}
        while len(set(self.ports.values())) < 3:
            self.ports = {port: free_port() for port in (6379, 8000, 5555)}
        self.processes = []
        self._stand_ins = {str(port): str(free) for port, free in self.ports.items()} | {
            "0.0.0.0": "127.0.0.1",
            "@redis:": "@127.0.0.1:",
            "/etc/redis/redis.conf": str(ROOT / "deploy/redis.conf"),
            "redis-server": shutil.which("redis-server") or server_command(folder)[0],
        }

    def start(self, name):
        home = self.folder / name  # stands in for its volume
        home.mkdir(exist_ok=True)
        command = [self._local(word) for word in self.services[name]["command"]]
        self.processes.append(Process(command, self._env(name), self.folder / f"{len(self.processes)}.log", home))
        return self.processes[-1]

    def run(self, name, *command):
        """As `docker compose exec` would."""
        command = [self._local(word) for word in command]
        return subprocess.run(command, env=self._env(name), cwd=self.folder, capture_output=True, text=True)

    def is_healthy(self, name):
        form, *words = self.services[name]["healthcheck"]["test"]
        return self.run(name, *(["sh", "-c"] if form == "CMD-SHELL" else []), *words).returncode == 0

    def wait_until_healthy(self, name):
        until(lambda: self.is_healthy(name), f"{name} to be healthy", 90)

    @property
    def redis_url(self):
        return self._env("worker")["WORKYARD_REDIS_URL"]

    def close(self):
        for process in self.processes:
            process.kill()
            print(process.log.read_text()[-2000:])  # shown if the test failed

    def _local(self, text):
        return re.sub("|".join(map(re.escape, self._stand_ins)), lambda match: self._stand_ins[match[0]], text)

    def _env(self, name):
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        own = {variable: self._local(value) for variable, value in self.services[name]["environment"].items()}
        return os.environ | {"PATH": path, "LC_ALL": "C"} | own
