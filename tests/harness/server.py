"""A real Valkey server that a test can kill and restart."""

import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import redis

from tests.harness.ledger import until
from workyard.embedded.server import server_command


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    def __init__(self, *options):
        self.folder = Path(tempfile.mkdtemp(prefix="wy-", dir="/tmp"))  # short, for the socket's sake
        self.url = f"unix://{self.folder}/s.sock"
        self.client = redis.Redis.from_url(self.url, protocol=2, decode_responses=True, retry=None)
        self.options = options
        self.start()

    def start(self):
        command = [*server_command(self.folder / "s.sock"), *self.options]
        self.process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL)
        until(self._answers, "the server to start")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        self.client.close()
        self.kill()
        shutil.rmtree(self.folder)

    def _answers(self):
        try:
            return self.client.ping()
        except redis.AuthenticationError:
            return True
        except redis.ConnectionError:
            return False
