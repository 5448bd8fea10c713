"""Commands in a folder with no Redis configured, as a newcomer runs them."""

import os
import subprocess
from contextlib import suppress

import psutil

from tests.harness.fleet import ROOT, WORKYARD, Process
from tests.harness.ledger import FOLDER

MARK = "TEST_LOCAL_FOLDER"


class Local:
    def __init__(self, folder, ledger_folder):
        self.folder = folder
        self.env = os.environ | {"PYTHONPATH": str(ROOT), FOLDER: str(ledger_folder), MARK: str(folder)}
        self.spawned = []

    def cli(self, *arguments, input=""):
        command = [*WORKYARD, *arguments]
        return subprocess.run(
            command, env=self.env, cwd=self.folder, input=input, capture_output=True, text=True, timeout=90
        )

    def spawn(self, *arguments):
        log = self.folder / f"process-{len(self.spawned)}.log"
        self.spawned.append(Process([*WORKYARD, *arguments], self.env, log, cwd=self.folder))
        return self.spawned[-1]

    def processes(self):
        """All that these commands started. The server overwrites its environment, so it is known by its folder."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get(MARK) == str(self.folder) or process.cwd().startswith(f"{self.folder}/"):
                    found.append(process)
        return found

    def close(self):
        for process in self.spawned:
            process.kill()
            print(process.log.read_text()[-3000:])
        for process in self.processes():
            with suppress(psutil.Error):
                process.kill()
