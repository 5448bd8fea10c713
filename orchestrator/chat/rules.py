"""Routes a message with no model. Pure functions of the message and its conversation.

A word such as "cancel" or "list" is about our jobs only if the rest of its clause is too: it has no topic, or its
topic describes a job. A cancel goes ahead only as a plain command. At any doubt it asks.
"""

import re
from dataclasses import dataclass, replace
from typing import Literal

from workyard.orchestrator.chat.clauses import Clause, split
from workyard.orchestrator.chat.references import Reference, Scene, described_by
from workyard.schemas.jobs import FINAL_STATUSES, STATUSES, Status

Intent = Literal["start", "status", "cancel", "result", "list"]
LONGEST_COMMAND = 300
STATUSES_BY_ROLE: dict[str, tuple[Status, ...]] = {
    "is_open": tuple(status for status in STATUSES if status not in FINAL_STATUSES),
    "is_completed": ("completed", "partial_success"),
    "is_failed": ("failed",),
    "is_canceled": ("canceled",),
}
_CANCELING = ("cancel", "about_cancel", "unwanted")
_POINTERS = ("last", "that", "nth_1", "nth_2", "nth_3")
_DIAGRAM_LANGUAGE = re.compile(
    r"^[ \t]*+(?:(?:flowchart|graph)[ \t]++(?:TB|TD|BT|LR|RL)\b|flowchart[ \t]*$|sequenceDiagram\b|```(?:mermaid|dot)\b"
    r"|(?:strict )?(?:di)?graph\b[^\n{]{0,80}\{|<mxfile|<mxGraphModel|@startuml|(?:class|state|er)Diagram\b)",
    re.M,
)
_ARROW = re.compile(r"\S[ \t]{0,8}(?:-{1,2}>|={1,2}>|-\.->|[→⇒⟶➡])[ \t]{0,8}\S")
_STEP = re.compile(r"\s*\d{1,3}[.)] ")
_ASKS_ABOUT = re.compile(r"\s*(?:what|why|how|when|who)\s+(?:is|are|do|does|did|can|should)\b", re.I)


@dataclass(frozen=True)
class Route:
    intent: Intent | None
    reference: Reference = Reference()  # noqa: RUF009
    kind: Literal["diagram", "agent"] = "agent"
    doubt: bool = False
    """A cancel must be confirmed first."""
    guess: bool = False
    """The rules could not tell, and a model may know better."""
    remark: Literal["help", "left_alone", "how_to_cancel", "longer_id"] = "help"
    """What to say when there is no intent."""
    more: bool = False
    """The message asked for a second thing, which is not done."""


def route(text: str, scene: Scene) -> Route:
    lines = [line for line in text.splitlines() if line.strip()]
    if _DIAGRAM_LANGUAGE.search(text) or (len(lines) > 1 and all(map(_STEP.match, lines))):
        return Route("start", kind="diagram")
    long = len(text) > LONGEST_COMMAND or len(lines) > 2
    ends = f"{text[:LONGEST_COMMAND]}\n{text[LONGEST_COMMAND:][-LONGEST_COMMAND:]}"
    clauses = split(ends, [job.id for job in scene.jobs])
    if _ARROW.search(text):
        return _with_arrows(text, clauses, scene, long)
    if long:
        return _new_job(clauses) or Route("start")
    return _answer(clauses, scene) or _command(clauses, scene)


def _new_job(clauses: list[Clause]) -> Route | None:
    for clause in clauses:
        if clause.has("draw"):
            return Route("start", kind="diagram")
        if clause.has("task") and _has_subject(clause, clauses):
            return Route("start")
    return None


def _has_subject(clause: Clause, clauses: list[Clause]) -> bool:
    """A task with none, such as "Summarize the result", is about a job that we have."""
    return bool(clause.topic) or len(clauses) > 1 or not (clause.ids or clause.has("result", "status", "list", "last"))


def _with_arrows(text: str, clauses: list[Clause], scene: Scene, long: bool) -> Route:
    """A diagram, unless the arrows only describe a job, as in "cancel the A -> B job", or are asked about."""
    if not long and len(clauses) == 1 and clauses[0].names_a_job and described_by(clauses[0].topic, scene.jobs):
        found = _command(clauses, scene)
        if found.intent in ("cancel", "status", "result") and not _ARROW.search(text[-len(text) // 4 :]):
            return replace(found, doubt=True)
    if _ASKS_ABOUT.match(text):
        return Route("start")
    lone_arrow = len(_ARROW.findall(text)) == 1 and clauses and len(clauses[0].topic) > 2
    return (lone_arrow and _new_job(clauses)) or Route("start", kind="diagram")


def _answer(clauses: list[Clause], scene: Scene) -> Route | None:
    """The message as an answer to our question of which job, or of whether to cancel."""
    question = scene.turns[-1] if scene.turns else None
    if not (question and question.asks and clauses) or _new_job(clauses):
        return None
    roles = {role for clause in clauses for role in clause.roles}
    if roles & {"status", "result", "list", "which", "howto", "condition", "other"} or clauses[-1].wonders:
        return None
    if roles & {"negation", "retract"}:
        return Route(None, remark="left_alone") if len(clauses) == 1 and not clauses[0].topic else None
    if question.asks != "cancel" and roles & {*_CANCELING}:
        return None
    reference = _reference(max(clauses, key=lambda clause: (len(clause.ids), len(clause.topic), len(clause.roles))))
    offered = scene.in_focus
    if sum(bool(clause.topic or clause.ids or clause.has(*_POINTERS)) for clause in clauses) > 1:
        return None
    if reference.ids or reference.nth:
        return Route(question.asks, reference)
    if reference.words or reference.kind or reference.last:
        chosen = [job for job in described_by(reference.words, offered) if reference.kind in (None, job.kind)]
        chosen = chosen[-1:] if reference.last else chosen
        return Route(question.asks, Reference(ids=tuple(job.id for job in chosen))) if chosen else None
    if reference.every or ("yes" in roles and question.confirms):
        return Route(question.asks, Reference(ids=tuple(question.job_ids), every=True))
    return None


def _command(clauses: list[Clause], scene: Scene) -> Route:
    """The first clause that asks for something decides."""
    fallback = None
    for n, clause in enumerate(clauses):
        if clause.has("draw") or (clause.has("task") and _has_subject(clause, clauses)):
            return _new_job(clauses[n:]) or Route("start")
        found = _cancel(clauses, n, scene) if clause.has(*_CANCELING) else _question(clause, scene)
        if found and found.intent and not found.guess and not _is_aside(clauses, n):
            return replace(found, more=_new_job(clauses[n + 1 :]) is not None)
        fallback = fallback or found
    if fallback:
        return fallback
    if any(clause.has("negation", "retract") for clause in clauses) and not any(c.topic for c in clauses):
        return Route(None, remark="left_alone")
    if any(clause.topic or clause.kana_only for clause in clauses):
        return Route("start", guess=True)
    return Route(None)


def _is_aside(clauses: list[Clause], n: int) -> bool:
    """In "It is stuck, cancel it", the first clause only gives the reason for the second."""
    later = clauses[n + 1 :]
    if clauses[n].has("cancel"):
        return False
    if any(clause.has("cancel", "draw", "task") for clause in later):
        return not clauses[n].wonders
    return not clauses[n].has("status", "result", "list") and any(c.has("status", "result", "list") for c in later)


def _cancel(clauses: list[Clause], n: int, scene: Scene) -> Route:
    clause, earlier, later = clauses[n], clauses[:n], clauses[n + 1 :]
    reference = _reference(clause)
    if clause.has("negation"):
        return Route(None, remark="left_alone")
    described = bool(reference.words and described_by(reference.words, scene.jobs))
    ours = _is_ours(clause, reference) or (
        clause.has("that", "all") and (len(reference.words) <= 2 or clause.has("condition"))
    )
    if clause.has("howto"):
        return Route("start", guess=True) if reference.words else Route(None, remark="how_to_cancel")
    if not ours and not (described and clause.has("cancel")):
        return Route("start", guess=True)
    if any(other.has("condition") for other in clauses):
        return Route(None, remark="how_to_cancel")
    if any(_takes_back(other) for other in later):
        return Route(None, remark="left_alone")
    if not clause.has("cancel") and (clause.wonders or clause.has("which")):
        return Route(None, remark="how_to_cancel")
    if reference == Reference() or reference == Reference(that=True):
        # "I do not need the login diagram, cancel it": the job may be named next door.
        beside = [other for other in (*earlier, *later) if _points(other) and not other.has("negation", "draw", "task")]
        reference = replace(_reference(beside[0]), statuses=()) if beside else reference
        # "I have a gym membership. Cancel it."
        unexplained = [c for c in (earlier if clause.has("that") else clauses) if c.topic and c not in beside[:1]]
    else:
        unexplained = [other for other in earlier if other.topic and not (reference.ids or clause.has("job"))]
    doubt = (
        not clause.has("cancel")
        or clause.wonders
        or not ours
        or bool(unexplained)
        or clause.has("other", "retract", "list", "result", "status", "about_cancel")
        or (reference.last and reference.nth is not None)
        or any(other.has("retract", "negation", *_CANCELING[:2]) and not other.has("unwanted") for other in later)
        or any(other.has("negation") and _points(other) and not other.has("cancel") for other in earlier)
    )
    return Route("cancel", reference, doubt=doubt)


def _takes_back(clause: Clause) -> bool:
    return (
        clause.has("negation") and not clause.topic and not clause.ids and not clause.has("job", "picture", "unwanted")
    )


def _points(clause: Clause) -> bool:
    return bool(clause.ids) or clause.names_a_job or (clause.has("last", "that") and not clause.topic)


def _is_ours(clause: Clause, reference: Reference) -> bool:
    """Whether the clause is about our jobs even if its topic describes none of them."""
    by_id = any(not word.isdigit() for word in reference.ids)  # "order 12345678"
    return not reference.words or by_id or clause.names_a_job or (clause.has("job") and clause.has("last"))


def _question(clause: Clause, scene: Scene) -> Route | None:
    reference, intent = _reference(clause), _asked_for(clause)
    if intent is None:
        return None
    if clause.has("howto"):
        return Route("start", guess=True)
    described = bool(described_by(reference.words, scene.jobs))
    if intent == "list":
        ours = not reference.words or (clause.has("jobs", "job") and (described or clause.has("mine")))
        reference = reference if described else replace(reference, words=())
    else:
        cued = clause.has("status", "result", *STATUSES_BY_ROLE)
        ours = _is_ours(clause, reference) and (cued or described or clause.has("last") or bool(clause.ids))
        ours = ours or (cued and (described or (clause.has("that") and len(reference.words) == 1)))
        reference = replace(reference, statuses=())  # "Is it done?" is not only about jobs that are
    return Route(intent, reference) if ours else Route("start", guess=True)


def _asked_for(clause: Clause) -> Intent | None:
    states = [clause.roles[role] for role in STATUSES_BY_ROLE if role in clause.roles]
    one_job = bool(clause.ids) or (clause.has(*_POINTERS) and not clause.has("jobs", "all", "list"))
    if clause.has("result"):
        return "result"
    if not one_job:
        if clause.has("list", "jobs") or (clause.has("all") and (clause.has("job", "status") or states)):
            return "list"
        if clause.has("which") and not clause.has("status") and (states or clause.has("job")):
            return "list"
        # Korean and Japanese have no plural: "failed job" is a list, and "job failed?" is a status.
        if (
            clause.has("job")
            and not (clause.has("status") or clause.topic)
            and max(states, default=-1) < clause.roles["job"]
        ):
            return "list"
    if clause.has("picture") and not clause.has("status") and max(states, default=-1) < clause.roles["picture"]:
        return "result"
    if clause.has("status") or states or clause.ids or clause.has("job"):
        return "status"
    return None


def _reference(clause: Clause) -> Reference:
    numbers = [word for word in clause.topic if re.fullmatch("[0-9]{1,2}", word)]
    counted = numbers if len(numbers) == len(clause.topic) == 1 else []  # "job 2", or "the last 5 jobs"
    places = [n for n in (1, 2, 3) if clause.has(f"nth_{n}")] + [int(n) for n in counted if not clause.has("jobs")]
    return Reference(
        ids=clause.ids,
        words=() if counted and int(counted[0]) else clause.topic,
        kind="diagram" if clause.has("picture") else None,
        statuses=tuple(
            status for role, statuses in STATUSES_BY_ROLE.items() if clause.has(role) for status in statuses
        ),
        nth=places[0] if places else None,
        last=clause.has("last"),
        that=clause.has("that"),
        every=clause.has("all", "jobs") or len(clause.ids) > 1,
    )
