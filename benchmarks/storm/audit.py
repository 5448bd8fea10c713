"""Judges a storm from its ledger and the system's own account of each job. It counts in lists, so repeats show."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass

from benchmarks.apps.storm_work import CAPACITIES, STEPS, child_of, payers, receipt_of


@dataclass(frozen=True)
class Account:
    """What the system says of a job: how it ended, each step that it committed, and the runs in its last state."""

    name: str
    ending: str
    commits: list[int]
    trail: list[str]
    state: dict | None = None


@dataclass(frozen=True)
class Recovery:
    """A run that a kill cut short, and the time until its job ran again, which is infinite if it never did."""

    job: str
    seconds: float
    whole_worker: bool
    in_outage: bool


@dataclass(frozen=True)
class Findings:
    jobs: int
    lost: dict[str, str]
    double_commits: list[tuple[str, int]]
    double_effects: list[str]
    missing_effects: list[str]
    breaches: list[dict]
    overlaps: list[dict]
    swapped: list[str]
    dropped_fields: list[str]
    mixed_releases: int
    interrupting_kills: int
    late_wakers: int
    recoveries: list[Recovery]
    resumptions: list[float]
    """The seconds from each promotion of a replica to the next run that began."""
    dropped: set[str]
    exits: list[dict]
    escapes: list[dict]
    counts: Counter

    @property
    def violations(self):
        """Empty if every guarantee held."""
        names = ("lost", "double_commits", "double_effects", "missing_effects", "breaches", "overlaps", "swapped")
        names += ("dropped_fields", "exits", "escapes")
        if self.resumptions:  # a commit is not waited for, so a failover may lose it
            names = tuple(name for name in names if name != "double_commits")
        return {name: found for name in names if (found := getattr(self, name))}


def audit(orders, accounts, ledger):
    entries = defaultdict(list)
    for entry in ledger:
        entries[entry["what"]].append(entry)
    flavors = {order["name"]: order["flavor"] for order in orders}
    flavors |= {child_of(name): "charge" for name, flavor in flavors.items() if flavor == "parent"}
    lost = lost_jobs(flavors, accounts, entries)
    effects = Counter(entry["job"] for entry in entries["effect"])
    by_kill = recoveries(entries)
    owed = {"charge": lambda name: [name], "pair": payers}
    due = [
        payer for name, flavor in flavors.items() if flavor in owed and name not in lost for payer in owed[flavor](name)
    ]
    releases = {run["run"]: run.get("release", 0) for run in entries["run"]}
    done = [account for account in accounts if account.name not in lost and account.state]
    return Findings(
        jobs=len(flavors),
        lost=lost,
        double_commits=double_commits(accounts, entries["run"]),
        double_effects=[job for job, count in effects.items() if count > 1],
        missing_effects=[payer for payer in due if not effects[payer]],
        breaches=breaches(ledger),
        overlaps=overlaps(ledger),
        swapped=[a.name for a in done if flavors[a.name] == "pair" and not has_own_receipts(a)],
        dropped_fields=[a.name for a in done if not has_fields_of(a, releases[a.trail[0]])],
        mixed_releases=sum(len({releases[run] for run in account.trail}) > 1 for account in done),
        interrupting_kills=sum(map(bool, by_kill)),
        late_wakers=late_wakers(ledger),
        recoveries=[recovery for found in by_kill for recovery in found],
        resumptions=[
            min((run["at"] for run in entries["run"] if run["at"] > promotion["at"]), default=math.inf)
            - promotion["at"]
            for promotion in entries["promotion"]
        ],
        dropped={entry["job"] for entry in entries["drop"]},
        exits=entries["exit"],
        escapes=entries["escape"],
        counts=Counter({what: len(found) for what, found in entries.items()}),
    )


def lost_jobs(names, accounts, entries):
    """Name -> why. The system's word is not enough: the ledger must have each run in the job's last state."""
    ended = {entry["run"] for entry in entries["end"]}
    endings = {account.name: account.ending for account in accounts}
    for account in accounts:
        if account.ending == "completed" and len(ended.intersection(account.trail)) != STEPS:
            endings[account.name] = "completed without running every step"
    return {name: endings.get(name, "unknown") for name in names if endings.get(name) != "completed"}


def double_commits(accounts, runs):
    """(job, step) if the system recorded two commits of it, or if later work built on two different runs of it."""
    commits = Counter((account.name, step) for account in accounts for step in account.commits)
    built_on = defaultdict(set)
    for run in runs:
        built_on[run["job"], run["step"] - 1].add(run["after"])
    for account in accounts:
        for step, run in enumerate(account.trail, 1):
            built_on[account.name, step].add(run)
    twice = {key for key, count in commits.items() if count > 1} | {key for key, on in built_on.items() if len(on) > 1}
    return sorted(twice)


def breaches(ledger):
    """Entries into a tool that live workers had filled.

    A call counts from its entry to its exit, or to the moment that its process was killed or frozen in that run.
    """
    found, struck, inside, parents = [], set(), {}, {}
    last_exit = {entry["pid"]: index for index, entry in enumerate(ledger) if entry["what"] == "leave"}
    for index, entry in enumerate(ledger):
        what, pid = entry["what"], entry["pid"]
        if what == "run":
            parents[pid] = entry["parent"]
            struck.discard(pid)
        elif what in ("kill", "freeze"):
            victims = {child for child, parent in parents.items() if _strikes(entry, child, parent)}
            struck |= victims
            inside = {holder: resource for holder, resource in inside.items() if holder not in victims}
        elif what == "leave":
            inside.pop(pid, None)
        elif what == "enter" and pid not in struck:
            if list(inside.values()).count(entry["resource"]) >= CAPACITIES[entry["resource"]]:
                found.append(entry)
            if last_exit.get(pid, 0) > index:  # else it died in there, perhaps by its own worker's hand
                inside[pid] = entry["resource"]
    return found


def overlaps(ledger):
    """Lines of a trainer's subprocess that came after the next one had begun.

    A frozen worker can end nothing, so a subprocess that was under way when its process or worker froze is excused.
    """
    found, calls, frozen, latest = [], {}, set(), None
    for entry in ledger:
        if entry["what"] == "freeze":
            frozen |= {call for call, beat in calls.items() if _strikes(entry, beat["pid"], beat["parent"])}
        elif entry["what"] == "beat" and entry["call"] not in calls:
            calls[latest := entry["call"]] = entry
        elif entry["what"] == "beat" and entry["call"] != latest and entry["call"] not in frozen:
            found.append(entry)
    return found


def has_own_receipts(account):
    return account.state["receipts"] == {payer: receipt_of(payer) for payer in payers(account.name)}


def has_fields_of(account, release):
    """The first step fills in every field that its release has."""
    return all(account.state.get(f"since_{number}") == account.name for number in range(1, release + 1))


def late_wakers(ledger):
    """How many runs came to their end after another had taken their job over. Only these put the fence to the test."""
    jobs, latest, count = {}, {}, 0
    for entry in ledger:
        if entry["what"] == "run":
            jobs[entry["run"]], latest[entry["job"]] = entry["job"], entry["run"]
        elif entry["what"] == "end":
            count += latest[jobs[entry["run"]]] != entry["run"]
    return count


def recoveries(entries):
    """For each kill, the runs that it cut short."""
    ended, starts = {entry["run"] for entry in entries["end"]}, defaultdict(list)
    for run in entries["run"]:
        starts[run["job"]].append(run["at"])
    cut_short = [run for run in entries["run"] if run["run"] not in ended]
    outages = [(down["at"], up["at"]) for down, up in zip(entries["outage"], entries["outage over"], strict=True)]
    by_kill = []
    for kill in entries["kill"]:
        victims = [run for run in cut_short if _strikes(kill, run["pid"], run["parent"])]
        cut_short = [run for run in cut_short if run not in victims]
        by_kill.append([])
        for run in victims:
            again = min((at for at in starts[run["job"]] if at > run["at"]), default=math.inf)
            if again > kill["at"]:  # else it had been frozen, and its job taken over already
                in_outage = any(down < again and up > kill["at"] for down, up in outages)
                by_kill[-1].append(Recovery(run["job"], again - kill["at"], "worker" in kill, in_outage))
    return by_kill


def _strikes(fault, pid, parent):
    return fault.get("child") == pid or fault.get("worker") == parent
