"""Routes a clause that speaks of canceling. It goes ahead only as a plain command whose every word is understood."""

import re
from dataclasses import replace

from workyard.orchestrator.chat.clauses import Clause
from workyard.orchestrator.chat.lexicon import HEDGE, ORDINALS
from workyard.orchestrator.chat.references import STATUSES_BY_ROLE, Reference, Scene, described_by, reference_in
from workyard.orchestrator.chat.routes import GUESS, HOW_TO_CANCEL, LEFT_ALONE, Route

CANCELING = ("cancel", "about_cancel", "unwanted")
_DIGITS = re.compile(r"(?<![0-9a-z-])\d+(?![0-9a-z-])")
_REASONS = ("excuse", "unwanted", "retract", "negation", "draw", "task")
_CHOOSING = {
    "yes",
    "social",
    "cancel",
    "all",
    "last",
    "job",
    "jobs",
    "picture",
    "that",
    *(f"nth_{n}" for n in ORDINALS),
}


def route_cancel(clauses: list[Clause], n: int, scene: Scene) -> Route:
    clause, earlier, later = clauses[n], clauses[:n], clauses[n + 1 :]
    reference = reference_in(clause)
    if _is_negated(clause):
        return LEFT_ALONE
    if clause.has("howto"):
        return GUESS if reference.words else HOW_TO_CANCEL
    described = bool(described_by(reference.words, scene.jobs))
    pointed = clause.has("that", "all") and (len(reference.words) <= 2 or clause.has("condition"))
    ours = pointed or (clause.is_about_jobs and (clause.has("cancel") or described or not reference.words))
    if not (ours or (described and clause.has("cancel"))):
        return GUESS
    if any(other.has("condition") for other in clauses):
        return HOW_TO_CANCEL
    if any(map(_takes_back, later)):
        return LEFT_ALONE
    if not clause.has("cancel") and (clause.wonders or clause.has("which")):
        return HOW_TO_CANCEL
    # "I do not need the login diagram, cancel it": the job may be named in another clause.
    vague = reference in (Reference(), Reference(that=True))
    naming = next((other for other in (*earlier, *later) if vague and _names_the_job(other)), None)
    if naming:
        reference = replace(reference_in(naming), statuses=())
    return Route("cancel", reference, doubt=not ours or _is_doubtful(clauses, n, naming))


def is_plain_choice(clauses: list[Clause]) -> bool:
    """Whether an answer to our question does nothing but choose. "I still want both" names jobs to keep them."""
    return all(
        c.roles.keys() <= _CHOOSING and (c.plain if c.has("cancel") else c.bare) and not _counts_twice(c)
        for c in clauses
    )


def _counts_twice(clause: Clause) -> bool:
    """As in "the second oldest" and "the first 4 jobs"."""
    ordinals = sum(role.startswith("nth_") for role in clause.roles)
    return ordinals > 0 and (ordinals > 1 or clause.has("jobs", "all") or bool(_DIGITS.search(clause.text)))


def _is_doubtful(clauses: list[Clause], n: int, naming: Clause | None) -> bool:
    clause, earlier, later = clauses[n], clauses[:n], clauses[n + 1 :]
    says_which = bool(clause.ids) or clause.has("job", "picture")
    nearby = earlier if clause.has("that") or clause.topic else clauses
    doubts = {
        "it is no command": not clause.has("cancel") or clause.wonders,
        "it has words to spare": not clause.plain or clause.has("other", "retract", "list", "result", "status"),
        "it is hedged": HEDGE.search("\n".join(c.text for c in clauses)),
        "another clause may qualify it": not all(_is_harmless(c, naming) for c in (*earlier, *later)),
        "it may be someone's words": any(c.has("reported") for c in clauses),
        "it counts in two ways": _counts_twice(clause),
        "something else could be meant": not says_which and any(c.topic and c is not naming for c in nearby),
        "the job was named only in passing": naming and naming.topic and not naming.has("unwanted", "excuse"),
        "the sense may turn after it": any(c.has("negation", *CANCELING[:2]) for c in later),
        "a job was to be spared": any(c.has("negation") and (c.names_a_job or c.has("that")) for c in earlier),
        "it may be a state that is meant": naming and naming.has("picture", "last") and naming.has(*STATUSES_BY_ROLE),
    }
    return any(doubts.values())


def _is_harmless(clause: Clause, naming: Clause | None) -> bool:
    """Beside a cancel, a reason or a courtesy changes nothing. "In an hour" does."""
    if clause.has("howto", "result", "list"):
        return False
    if clause.has(*_REASONS) or (clause is naming and clause.plain):
        return True
    if clause.has("status", *STATUSES_BY_ROLE):  # "it is stuck" is a reason, and "on failure" a condition
        return clause.has("that") and clause.plain and not clause.topic
    return clause.plain and not (clause.topic or clause.points)


def _is_negated(clause: Clause) -> bool:
    """As well as "do not cancel", there are "stop cancelling" and "취소할 필요 없어"."""
    if clause.has("about_cancel"):
        return clause.has("negation", "cancel") or clause.roles["about_cancel"] < clause.roles.get("unwanted", -1)
    return clause.has("negation")


def _takes_back(clause: Clause) -> bool:
    about_something_else = clause.topic or clause.ids or clause.has("job", "picture", "unwanted")
    return clause.has("negation", "retract") and not about_something_else


def _names_the_job(clause: Clause) -> bool:
    points = bool(clause.ids) or clause.names_a_job or (clause.has("last", "that") and not clause.topic)
    return points and not clause.has("negation", "draw", "task")
