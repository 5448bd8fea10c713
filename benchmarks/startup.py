"""How long a new process takes to be of use, with its bytecode already compiled."""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks import report
from benchmarks.rig import Rig, Yard, prepare_process

COMMANDS = {
    "python -c pass": [sys.executable, "-c", "pass"],
    "from workyard import GeneralManager": [sys.executable, "-c", "from workyard import GeneralManager"],
    "workyard --help": [Path(sys.executable).with_name("workyard"), "--help"],
}
WORKER = "workyard worker, until its first job is done"


def time_command(command, folder):
    began = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def time_worker(yard):
    job, began = yard.manager.start("noop", {"text": ""}), time.perf_counter()
    worker = yard.spawn_worker(2)
    yard.manager.result(job.id, timeout=120)
    took = time.perf_counter() - began
    worker.kill()
    return took


def main():
    parser = report.parser_for(__doc__)
    parser.add_argument("--rounds", type=report.positive, default=7, help="runs of each, after one that is not counted")
    options = parser.parse_args()
    prepare_process()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    report.print_machine()
    with Rig() as rig:
        yard = Yard(rig, "benchmarks.apps.plain:app")
        _, *rounds = (
            {name: time_command(command, rig.folder) for name, command in COMMANDS.items()}
            | {WORKER: time_worker(yard)}
            for _ in range(options.rounds + 1)
        )
    seconds = {name: [times[name] for times in rounds] for name in rounds[0]}
    rows = [(name, median(times), min(times), max(times)) for name, times in seconds.items()]
    report.print_table(("Seconds", "median", "least", "most"), rows)
    report.print_targets((f"{name}, s", median(seconds[name]), "<", 0.5) for name in list(COMMANDS)[1:])


if __name__ == "__main__":
    main()
