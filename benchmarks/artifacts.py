"""The memory that one large artifact costs, on files and on moto's S3 server.

A worker's process saves it from a stream and reads it back. Then the API serves it, and `workyard result` writes it to
a file. Each figure is the most that the process ever had resident, with Python and its libraries. It needs Linux.
"""

import hashlib
import re
import time
from pathlib import Path

import httpx

from benchmarks import report
from benchmarks.rig import Rig, Yard, family, prepare_process
from tests.harness.api import announced_url
from tests.harness.fleet import WORKYARD
from tests.harness.s3 import start_s3


def peak_mb(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def measure(where, megabytes):
    with Rig() as rig:
        yard = Yard(rig, "tests.apps.large:app")
        yard.env |= start_s3(rig.spawn) if where == "S3" else {"WORKYARD_ARTIFACT_URL": (rig.folder / "store").as_uri()}
        (worker,) = yard.workers(1, 1)
        server = rig.spawn([*WORKYARD, "serve", "--port", "0"], yard.env)
        url, began = announced_url(server), time.monotonic()
        result = yard.manager.result(yard.manager.start("large", {"megabytes": megabytes}).id, timeout=900)
        if result.error:
            raise RuntimeError(result.error.message)
        seconds, digest = time.monotonic() - began, hashlib.sha256()
        with httpx.stream(
            "GET", f"{url}/v1/jobs/{result.id}/artifacts/noise.bin", trust_env=False, timeout=300
        ) as reply:
            for piece in reply.iter_bytes():
                digest.update(piece)
        if digest.hexdigest() != result.output:
            raise RuntimeError("The API served other bytes.")
        command, most = rig.spawn([*WORKYARD, "result", result.id, "--out", str(rig.folder / "out")], yard.env), 0
        while command.alive:
            most = max(most, peak_mb(command.pid) if "VmHWM" in Path(f"/proc/{command.pid}/status").read_text() else 0)
            time.sleep(0.1)
        if (rig.folder / "out/noise.bin").stat().st_size != megabytes << 20:
            raise RuntimeError("The command wrote too little.")
        return where, seconds, max(peak_mb(process.pid) for process in family(worker.pid)), peak_mb(server.pid), most


def main():
    parser = report.parser_for(__doc__)
    parser.add_argument("--megabytes", type=report.positive, default=1024, help="of the artifact")
    options = parser.parse_args()
    prepare_process()
    report.print_machine()
    rows = [measure(where, options.megabytes) for where in ("Files", "S3")]
    report.print_table(("", "Up and down, s", "Worker, MB", "API, MB", "Command line, MB"), rows)
    report.print_targets((f"{row[0]}: the most memory, MB", max(row[2:]), "<", 150) for row in rows)


if __name__ == "__main__":
    main()
