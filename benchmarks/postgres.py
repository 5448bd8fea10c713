"""A private Postgres on a Unix socket, for the peer that needs one."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from tests.harness.ledger import until

SETTING = "POSTGRES_BIN"


def find_postgres():
    """The folder of the server's programs: POSTGRES_BIN, else PATH, else where Debian keeps them."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    folders = os.environ.get(SETTING) or os.pathsep.join([os.environ.get("PATH", ""), *map(str, debian)])
    found = shutil.which("postgres", path=folders)
    return Path(found).resolve().parent if found else None


class Postgres:
    def __init__(self, rig, *, synchronous_commit):
        programs = find_postgres()
        folder = rig.enter_context(tempfile.TemporaryDirectory(prefix="wy-pg-", dir="/tmp"))  # short, for the socket
        options = {"cwd": folder, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:  # Postgres does not run as root
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        initdb = [programs / "initdb", "-D", "data", "-U", "bench", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"]
        subprocess.run(initdb, check=True, **options)
        settings = {
            "listen_addresses": "",
            "unix_socket_directories": folder,
            "synchronous_commit": "on" if synchronous_commit else "off",
            "shared_buffers": "512MB",  # all of its data in memory, as Redis has
            "max_connections": 300,
        }
        command = [programs / "postgres", "-D", "data", *(f"--{name}={value}" for name, value in settings.items())]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True, **options)
        rig.callback(self.process.wait)
        rig.callback(self.process.send_signal, signal.SIGQUIT)  # it ends its backends first
        self.url = f"postgresql://bench@/postgres?host={folder}"
        is_ready = [programs / "pg_isready", "-q", "-h", folder, "-p", "5432", "-U", "bench", "-d", "postgres"]
        until(lambda: subprocess.run(is_ready).returncode == 0, "Postgres to start")
