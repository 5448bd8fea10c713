"""The first release, unpacked from git, so that a benchmark can run it beside today's code with the same libraries."""

import subprocess
import tarfile
from io import BytesIO

from tests.harness.fleet import ROOT

COMMIT = "c432513"


def baseline_env(rig):
    """In a process with these variables, `workyard` is that commit's, while `benchmarks` and `tests` are today's."""
    folder = rig.folder / COMMIT
    if not folder.exists():
        archive = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, capture_output=True, check=True).stdout
        with tarfile.open(fileobj=BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
    return {"PYTHONPATH": f"{ROOT}:{folder}"}
