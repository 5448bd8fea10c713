"""A seeded storm of faults on mixed jobs with tools, for Workyard and then for plain Celery with `acks_late`.

Workers and their child processes are killed and frozen in the middle of steps, messages are dropped and duplicated,
Redis is killed and restarted, and releases with a new field are rolled out. Some jobs call from threads, and some
tools run a subprocess. A ledger outside Redis shows what was lost, committed twice, done twice, swapped, or let into
a full tool. When Workyard asks whether a charge went through, the benchmark looks it up and answers, as an operator
would. With --failovers, three servers run under three Sentinels, one replica is waited for, and the primary is killed
or cut off. The exit status is 1 if Workyard broke a guarantee.
"""

import json
import shutil
import sys
import time
from pathlib import Path

from benchmarks import report
from benchmarks.rig import Rig, prepare_process
from benchmarks.storm.plan import make_plan
from benchmarks.storm.subjects import Celery, Workyard
from benchmarks.storm.weather import Storm

SUBJECTS = {"workyard": Workyard, "celery": Celery}


def endure(name, plan, options):
    began = time.monotonic()
    with Rig() as rig:
        subject = SUBJECTS[name](rig, fsync=options.fsync, **({"replicated": True} if options.failovers else {}))
        try:
            findings = Storm(rig, subject, plan, workers=options.workers, concurrency=options.concurrency).run()
        finally:
            if options.keep:
                shutil.copytree(rig.folder, options.keep / name, dirs_exist_ok=True)
    report.progress(f"{subject.title}: {time.monotonic() - began:.0f} s")
    return findings


def figures(findings):
    def recovery(percent, keep=lambda _: True):
        return report.percentile([found.seconds for found in findings.recoveries if keep(found)], percent)

    counts = findings.counts
    return {
        "Jobs, with their children": findings.jobs,
        "Kills": counts["kill"],
        "  that interrupted work": findings.interrupting_kills,
        "Freezes": counts["freeze"],
        "Runs that ended after a takeover": findings.late_wakers,
        "Messages dropped, duplicated": f"{counts['drop']}, {counts['duplicate']}",
        "Redis killed or cut off": counts["outage"],
        "  promotion to running again, s: median": report.percentile(findings.resumptions, 50),
        "  promotion to running again, s: most": max(findings.resumptions, default=None),
        "Rolling deploys": counts["deploy"],
        "  workers drained": counts["drain"],
        "  jobs that ran on two releases": findings.mixed_releases,
        "Lines written by subprocesses": counts["beat"],
        "Jobs not completed": len(findings.lost),
        "  of which no message was dropped": len(findings.lost.keys() - findings.dropped),
        "Steps committed twice": len(findings.double_commits),
        "Side effects doubled": len(findings.double_effects),
        "Side effects missing": len(findings.missing_effects),
        "Capacity exceeded": len(findings.breaches),
        "Subprocesses overlapping": len(findings.overlaps),
        "Results swapped": len(findings.swapped),
        "Fields lost": len(findings.dropped_fields),
        "Workers that exited by themselves": len(findings.exits),
        "Tasks that raised unexpectedly": len(findings.escapes),
        "Kill to running again, s: median": recovery(50),
        "  p99": recovery(99),
        "  p99, a child killed": recovery(99, lambda found: not found.whole_worker),
        "  p99, a whole worker killed": recovery(99, lambda found: found.whole_worker),
        "  p99, with Redis up throughout": recovery(99, lambda found: not found.in_outage),
    }


def targets(ours):
    yield "Jobs", ours["Jobs, with their children"], ">=", 10_000
    yield "Kills that interrupted work", ours["  that interrupted work"], ">=", 100
    if resumed := ours["  promotion to running again, s: most"]:
        yield "Kills", ours["  that interrupted work"], ">=", 1000
        yield "Promotion to running again, s", resumed, "<=", 5
    else:
        yield "Steps committed twice", ours["Steps committed twice"], "==", 0
    for row in ("Jobs not completed", "Side effects doubled", "Capacity exceeded"):
        yield row, ours[row], "==", 0
    for row in ("Subprocesses overlapping", "Results swapped", "Fields lost"):
        yield row, ours[row], "==", 0
    yield "Kill to running again, p99, s", ours["  p99"], "<=", 8


def main():
    parser = report.parser_for(__doc__)
    parser.add_argument("--jobs", type=report.positive, default=10_000, help="not counting their children")
    parser.add_argument("--rate", type=report.positive, default=75, help="jobs started a second")
    parser.add_argument("--kills", type=int, default=105, help="each is repeated until it interrupts a step")
    parser.add_argument("--freezes", type=int, default=10, help="of 7 s, or until the step is taken over")
    parser.add_argument("--mishaps", type=int, default=100, help="messages dropped or duplicated")
    parser.add_argument("--outages", type=int, default=3, help="times that Redis is killed, for 2 s")
    parser.add_argument("--failovers", type=int, default=0, help="under Sentinel, in place of outages; half are kills")
    parser.add_argument("--deploys", type=int, default=3, help="each replaces the workers one at a time")
    parser.add_argument("--workers", type=report.positive, default=4, help="a killed one is replaced")
    parser.add_argument("--concurrency", type=report.positive, default=4, help="processes of each worker")
    parser.add_argument("--fsync", choices=["everysec", "always"], default="everysec", help="persistence")
    parser.add_argument("--seed", type=int, default=1, help="of the jobs and the places of the faults")
    parser.add_argument("--only", choices=list(SUBJECTS), help="one system")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="copy the ledger and the workers' logs there")
    options = parser.parse_args()
    if options.failovers:
        options.only, options.outages = "workyard", 0
    prepare_process()
    report.print_machine()
    sizes = ("seed", "jobs", "rate", "kills", "freezes", "mishaps", "outages", "deploys", "failovers")
    plan = make_plan(**{name: getattr(options, name) for name in sizes})
    findings = {name: endure(name, plan, options) for name in ([options.only] if options.only else SUBJECTS)}
    columns = [figures(found) for found in findings.values()]
    rows = [(row, *(column[row] for column in columns)) for row in columns[0]]
    report.print_table(("", *(SUBJECTS[name].title for name in findings)), rows)
    if "workyard" in findings:
        report.print_targets(targets(columns[0]))
        if violations := findings["workyard"].violations:
            sys.exit(f"Workyard broke a guarantee: {json.dumps(violations)[:4000]}")


if __name__ == "__main__":
    main()
