"""Finds the jobs that a message means."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from workyard.orchestrator.chat.clauses import Clause, fold
from workyard.orchestrator.chat.history import StoredTurn
from workyard.schemas.jobs import FINAL_STATUSES, STATUSES, Job, Status

STATUSES_BY_ROLE: dict[str, tuple[Status, ...]] = {
    "is_open": tuple(status for status in STATUSES if status not in FINAL_STATUSES),
    "is_completed": ("completed", "partial_success"),
    "is_failed": ("failed",),
    "is_canceled": ("canceled",),
}


@dataclass(frozen=True)
class Reference:
    """What a message says about which job. With nothing set, it says nothing."""

    ids: tuple[str, ...] = ()
    words: tuple[str, ...] = ()
    kind: str | None = None
    statuses: tuple[Status, ...] = ()
    nth: int | None = None
    last: bool = False
    that: bool = False
    every: bool = False


class Requested(Job):
    """A job with the message that started it, which may have words that its title lacks."""

    request: str


@dataclass(frozen=True)
class Scene:
    """A conversation's jobs and its turns, both oldest first."""

    jobs: Sequence[Job] = ()
    turns: Sequence[StoredTurn] = ()
    visitors: Sequence[Job] = ()
    """Jobs from elsewhere, which count only when an id names them or they were just talked about."""

    @property
    def in_focus(self) -> list[Job]:
        """The jobs that were last talked about: none, if that was something that has no job."""
        named = next((turn.job_ids for turn in reversed(self.turns) if turn.job_ids or turn.missed), [])
        by_id = {job.id: job for job in (*self.jobs, *self.visitors)}
        return [by_id[job_id] for job_id in named if job_id in by_id]

    @property
    def lines(self) -> list[str]:
        """The ids of the last numbered list that was shown. Our question of whether to cancel does not replace it."""
        shown = [turn for turn in self.turns if turn.numbered]
        return ([turn for turn in shown if not turn.confirms] or shown)[-1].job_ids if shown else []

    def is_sure_of(self, line: int) -> bool:
        """Whether the number has stood for one job only, since the last list that was asked for or to choose from."""
        seen: set[str] = set()
        for turn in reversed(self.turns):
            seen.update(turn.job_ids[line - 1 : line] if turn.numbered else ())
            if turn.numbered and not turn.confirms and turn.intent != "status":
                break
        return len(seen) == 1 and any(turn.numbered and not turn.confirms for turn in self.turns)

    def ends_another_way(self, newest: Job) -> bool:
        """Whether a list that was just shown has another job last."""
        shown = next((turn for turn in reversed(self.turns) if turn.job_ids), None)
        return bool(shown and shown.numbered and shown.job_ids[-1] != newest.id)


def reference_in(clause: Clause) -> Reference:
    return Reference(
        ids=clause.ids,
        words=clause.topic,
        kind="diagram" if clause.has("picture") else None,
        statuses=tuple(status for role, some in STATUSES_BY_ROLE.items() if clause.has(role) for status in some),
        nth=clause.place,
        last=clause.has("last"),
        that=clause.has("that"),
        every=clause.has("all", "jobs") or len(clause.ids) > 1,
    )


def request_of(job: Job) -> str:
    return job.request if isinstance(job, Requested) else job.title


def describes(word: str, job: Job) -> bool:
    request = fold(f"{job.title} {job.kind} {request_of(job)}")
    if not word.isascii():
        return word in request
    stem = re.sub(r"(?<=\w{4})(?:ing|ed|s)$", "", word)
    return bool(re.search(rf"(?<![a-z0-9]){re.escape(stem)}(?:e|e?s|\w?ed|\w?ing)?(?![a-z0-9])", request))


def described_by(words: Sequence[str], jobs: Sequence[Job]) -> list[Job]:
    return [job for job in jobs if all(describes(word, job) for word in words)]


def resolve(reference: Reference, scene: Scene) -> tuple[list[Job], bool]:
    """The jobs that fit, oldest first, and whether they fit all that was said rather than just some of it."""
    jobs, exact = list(scene.jobs), True
    if reference.ids:
        jobs = [job for job in (*jobs, *scene.visitors) if job.id.startswith(reference.ids)]
        return jobs, bool(described_by(reference.words, jobs))
    if reference.that and not reference.last and not reference.every:
        jobs += [job for job in scene.in_focus if job not in jobs]
    if reference.nth:
        # With no list to go by, it can only be a guess that the conversation's jobs are counted.
        lines = scene.lines or [job.id for job in jobs]
        line = (lines[::-1] if reference.last else lines)[reference.nth - 1 : reference.nth]
        counted = [job for job in (*scene.jobs, *scene.visitors) if job.id in line]
        # In "the fourth quarter report", the number is a part of the name.
        named = not described_by(reference.words, counted) and reference.words and described_by(reference.words, jobs)
        jobs, exact = named or counted, scene.is_sure_of(reference.nth) and not (named or reference.last)
    jobs = [job for job in jobs if reference.kind in (None, job.kind)]
    jobs = [job for job in jobs if not reference.statuses or job.status in reference.statuses]
    if reference.words:
        scores = [sum(describes(word, job) for word in reference.words) for job in jobs]
        best = max(scores, default=0)
        exact = exact and best == len(reference.words)
        if best or not (reference.last or reference.that):
            jobs = [job for job, score in zip(jobs, scores, strict=True) if score == best > 0]
    if reference.last and not reference.every:
        return jobs[-1:], exact and not (jobs and scene.ends_another_way(jobs[-1]))
    if reference.that:
        if focus := [job for job in scene.in_focus if job in jobs]:
            return focus, exact
        return jobs, exact and bool(reference.words or reference.kind or not scene.turns)
    return jobs, exact
