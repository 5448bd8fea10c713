"""Counts the ledger, and says of each guarantee whether it held."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from workyard.demo.app import app
from workyard.demo.errands import RENTAL, Errand
from workyard.demo.ledger import Entry, calls_after


class Finding(NamedTuple):
    subject: str
    figure: str
    held: bool
    remark: str = ""


def tally(entries: list[Entry], errands: Sequence[Errand]) -> list[Finding]:
    return [
        _jobs_completed(entries, errands),
        _steps_committed_twice(entries),
        _side_effects_repeated(entries),
        _unapproved_calls(entries),
        _peak_use(entries, "MonitorBox"),
        _peak_use(entries, "SongTool"),
        _seconds_to_recover(entries),
    ]


def _jobs_completed(entries: list[Entry], errands: Sequence[Errand]) -> Finding:
    facts = {(entry.what, entry.job, entry.tool) for entry in entries}
    due = [errand for errand in errands if ("rejected", errand.name, "") not in facts]
    completed = sum(
        ("completed", errand.name, "") in facts and all(("ended", errand.name, c.tool) in facts for c in errand.calls)
        for errand in due
    )
    remark = "and the one that you rejected was canceled" if len(due) < len(errands) else ""
    return Finding("Jobs completed", f"{completed} of {len(due)}", completed == len(due), remark)


def _steps_committed_twice(entries: list[Entry]) -> Finding:
    runs = {(entry.job, phase, run) for entry in entries for phase, run in entry.stamps}
    commits = Counter((job, phase) for job, phase, _ in runs)
    twice = sum(count > 1 for count in commits.values())
    return Finding("Steps committed twice", str(twice), not twice, f"of {len(commits)} steps")


def _side_effects_repeated(entries: list[Entry]) -> Finding:
    """No errand calls a tool twice. Only an idempotent call that was cut short may begin again."""
    began: set[tuple[str, str]] = set()
    ended: set[tuple[str, str]] = set()
    repeated = resumed = 0
    for entry in entries:
        call = entry.job, entry.tool
        if entry.what == "began" and call in began:
            harmless = app.toolbox.tools[entry.tool].idempotent and call not in ended
            repeated, resumed = repeated + (not harmless), resumed + harmless
        elif entry.what in ("began", "ended"):
            (began if entry.what == "began" else ended).add(call)
    remark = f"of {len(began)} calls" + (f"; {resumed} idempotent call was redone" if resumed else "")
    return Finding("Side effects repeated", str(repeated), not repeated, remark)


def _unapproved_calls(entries: list[Entry]) -> Finding:
    rental = [entry.what for entry in entries if entry.job == RENTAL.name]
    early = (rental[: rental.index("approved")] if "approved" in rental else rental).count("began")
    return Finding("Calls without approval", str(early), not early, "of 1 that needed it")


def _peak_use(entries: list[Entry], lock: str) -> Finding:
    tools = [tool.name for tool in app.toolbox.tools.values() if lock in (tool.name, tool.group)]
    capacity = (app.toolbox.groups.get(lock) or app.toolbox.tools[lock]).capacity or 0
    calls: list[Entry] = []
    peak = 0
    for entry in entries:
        calls = calls_after(entry, calls)
        peak = max(peak, sum(call.tool in tools for call in calls))
    remark = f"shared by {' and '.join(tools)}" if len(tools) > 1 else ""
    return Finding(f"Peak use of {lock}", f"{peak} of {capacity}", peak <= capacity, remark)


def _seconds_to_recover(entries: list[Entry]) -> Finding:
    kill = None
    for entry in entries:
        if entry.what == "killed":
            kill = entry
        elif kill and (entry.what, entry.job) == ("step", kill.job):
            remark = "from the kill until the step ran again"
            return Finding("Seconds to recover", f"{entry.at - kill.at:.1f}", True, remark)
    return Finding("Seconds to recover", "-", False, "the step never ran again" if kill else "it never got to the kill")
