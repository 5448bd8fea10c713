"""Routes a message with no model. Pure functions of the message and its conversation.

A word such as "cancel" or "list" is about our jobs only if the rest of its clause is too: it has no topic, or its
topic describes a job.
"""

import re
from dataclasses import replace

from workyard.orchestrator.chat import lines
from workyard.orchestrator.chat.canceling import CANCELING, is_plain_choice, route_cancel
from workyard.orchestrator.chat.clauses import Clause, fold, split
from workyard.orchestrator.chat.references import (
    STATUSES_BY_ROLE,
    Reference,
    Scene,
    described_by,
    describes,
    reference_in,
    request_of,
)
from workyard.orchestrator.chat.routes import GUESS, LEFT_ALONE, Intent, Route

LONGEST_COMMAND = 300
_DIAGRAM_LANGUAGE = re.compile(
    r"^[ \t]*+(?:(?:flowchart|graph)[ \t]++(?:TB|TD|BT|LR|RL)\b|flowchart[ \t]*$|sequenceDiagram\b|```(?:mermaid|dot)\b"
    r"|(?:strict )?(?:di)?graph\b[^\n{]{0,80}\{|<mxfile|<mxGraphModel|@startuml|(?:class|state|er)Diagram\b)",
    re.M,
)
_ARROW = re.compile(r"\S[ \t]{0,8}(?:-{1,2}>|={1,2}>|-\.->|[→⇒⟶➡])[ \t]{0,8}\S")
_ARROWS_IN_A_NAME = re.compile(r"[>→][^>→]+(?:\b(?:job|one|diagram)\b|작업|다이어그램|ジョブ|図)[^>→]*$", re.I)
_STEP = re.compile(r"\s*\d{1,3}[.)] ")
_ASKS_ABOUT = re.compile(r"\s*(?:what|why|how|when|who)\s+(?:is|are|do|does|did|can|should)\b", re.I)


def route(text: str, scene: Scene) -> Route:
    """Numbers of the last list's lines, in a wording that is not known, are read as those jobs' ids."""
    found, folded = _route(text, scene), fold(text)
    numbers = lines.named_in(folded) if scene.lines and len(text) <= LONGEST_COMMAND else []
    if not numbers or not (found.guess or len(numbers) > 1):
        return found
    answers = scene.turns[-1].asks and not any(clause.has(*CANCELING) for clause in split(text, ()))
    listed = scene.turns[-1].job_ids if answers else scene.lines
    if max(numbers) > len(listed):
        return replace(found, doubt=True)
    named = _route(lines.as_ids(folded, listed), scene)
    if named.intent is None and named.remark != "help":
        return named
    ids = tuple(listed[number - 1] for number in numbers)
    if named.intent in ("status", "cancel", "result") and named.reference.ids == ids and not named.reference.words:
        sure = len(numbers) > 1 and lines.are_named_plainly(folded) and (answers or all(map(scene.is_sure_of, numbers)))
        points_too = named.reference.that or named.reference.last or named.reference.nth is not None
        return replace(named, doubt=named.doubt or not sure or points_too)
    return replace(found, doubt=True)


def _route(text: str, scene: Scene) -> Route:
    rows = [row for row in text.splitlines() if row.strip()]
    if _DIAGRAM_LANGUAGE.search(text) or (len(rows) > 1 and all(map(_STEP.match, rows))):
        return Route("start", kind="diagram")
    long = len(text) > LONGEST_COMMAND or len(rows) > 2
    ends = f"{text[:LONGEST_COMMAND]}\n{text[LONGEST_COMMAND:][-LONGEST_COMMAND:]}"
    clauses = split(ends, [job.id for job in scene.jobs])
    if _ARROW.search(text):
        return _with_arrows(text, clauses, scene, long)
    if long:
        return _new_job(clauses) or Route("start")
    # Sent again, a request is no remark about the job that it started before.
    if same := [job for job in scene.jobs if request_of(job) == text and job.kind in ("diagram", "agent")]:
        return Route("start", kind="diagram" if same[-1].kind == "diagram" else "agent")
    found = _answer(clauses, scene) or _command(clauses, scene)
    wants_picture = any(clause.has("picture") and not clause.has("howto") for clause in clauses)
    return replace(found, kind="diagram") if found.guess and wants_picture and not _ASKS_ABOUT.match(text) else found


def _new_job(clauses: list[Clause]) -> Route | None:
    for clause in clauses:
        if clause.has("draw"):
            return Route("start", kind="diagram")
        if clause.has("task") and _has_subject(clause, clauses):
            return Route("start")
    return None


def _has_subject(clause: Clause, clauses: list[Clause]) -> bool:
    """A task with none, such as "Summarize the result", is about a job that we have."""
    return (
        bool(clause.topic)
        or len(clauses) > 1
        or not (clause.ids or clause.has("result", "status", "list", "last", "jobs"))
    )


def _with_arrows(text: str, clauses: list[Clause], scene: Scene, long: bool) -> Route:
    """A diagram, unless the arrows only describe a job, as in "cancel the A -> B job", or are asked about."""
    if not long and len(clauses) == 1 and _ARROWS_IN_A_NAME.search(text) and described_by(clauses[0].topic, scene.jobs):
        found = _command(clauses, scene)
        if found.intent in ("cancel", "status", "result"):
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
        return LEFT_ALONE if len(clauses) == 1 and not clauses[0].topic else None
    if roles & ({"show"} if question.asks == "cancel" else {*CANCELING}):
        return None
    doubt = not is_plain_choice(clauses)
    reference = reference_in(max(clauses, key=lambda clause: (len(clause.ids), len(clause.topic), len(clause.roles))))
    offered = scene.in_focus
    if sum(bool(clause.topic or clause.ids or clause.points) for clause in clauses) > 1:
        return None
    if reference.nth and not reference.ids:
        line = (question.job_ids[::-1] if reference.last else question.job_ids)[reference.nth - 1 : reference.nth]
        # "Cancel 1" may be a new command, about the list from before our question.
        if not line or ("cancel" in roles and line != scene.lines[reference.nth - 1 : reference.nth]):
            return None
        reference, doubt = replace(reference, ids=tuple(line), nth=None), doubt or reference.last
    if reference.ids:
        return Route(question.asks, reference, doubt=doubt)
    if reference.words or reference.kind or reference.last:
        chosen = [job for job in described_by(reference.words, offered) if reference.kind in (None, job.kind)]
        chosen = chosen[-1:] if reference.last else chosen
        return Route(question.asks, Reference(ids=tuple(job.id for job in chosen)), doubt=doubt) if chosen else None
    if reference.every or ("yes" in roles and question.confirms):
        return Route(question.asks, Reference(ids=tuple(question.job_ids), every=True), doubt=doubt)
    return None


def _command(clauses: list[Clause], scene: Scene) -> Route:
    """The first clause that asks for something decides."""
    fallback = None
    for n, clause in enumerate(clauses):
        if clause.has("draw") or (clause.has("task") and _has_subject(clause, clauses)):
            return _new_job(clauses[n:]) or Route("start")
        if clause.has("not_by_chat") and (clause.is_about_jobs or described_by(clause.topic, scene.jobs)):
            return Route(None, remark="not_by_chat")
        found = route_cancel(clauses, n, scene) if clause.has(*CANCELING) else _question(clause, scene)
        if found and found.intent == "result" and _ends_a_request(clauses, n):
            found = GUESS
        if found and found.intent and not found.guess and not _is_aside(clauses, n):
            return replace(found, more=_new_job(clauses[n + 1 :]) is not None)
        fallback = fallback or found
    if fallback:
        return fallback
    if any(clause.has("negation", "retract") for clause in clauses) and not any(c.topic for c in clauses):
        return LEFT_ALONE
    if any(clause.topic or clause.kana_only for clause in clauses):
        return GUESS
    # A question with no topic can only be about the job at hand.
    if scene.jobs and any(clause.wonders and not clause.has("social", "howto", "yes") for clause in clauses):
        return Route("status", guess=True)
    return Route(None)


def _ends_a_request(clauses: list[Clause], n: int) -> bool:
    """As in "Multiply 12 by 7 and show the result"."""
    return not clauses[n].ids and any(len(clause.topic) > 1 and not clause.names_a_job for clause in clauses[:n])


def _is_aside(clauses: list[Clause], n: int) -> bool:
    """In "It is stuck, cancel it", the first clause only gives the reason for the second."""
    later = clauses[n + 1 :]
    if clauses[n].has("cancel"):
        return False
    if any(clause.has("cancel", "draw", "task") for clause in later):
        return not clauses[n].wonders
    return not clauses[n].has("status", "result", "list") and any(c.has("status", "result", "list") for c in later)


def _question(clause: Clause, scene: Scene) -> Route | None:
    reference, intent = reference_in(clause), _asked_for(clause)
    described = bool(described_by(reference.words, scene.jobs))
    if intent is None:
        shown = clause.has("show") and described
        return Route("result", reference) if shown else None
    if clause.has("howto") and reference.words:
        return GUESS
    if intent == "list":
        ours = not reference.words or (
            clause.has("jobs", "job") and (described or clause.has("mine", *STATUSES_BY_ROLE))
        )
        reference = reference if described else replace(reference, words=())
    else:
        half_described = any(
            2 * sum(describes(word, job) for word in reference.words) >= len(reference.words) for job in scene.jobs
        )
        cued = clause.has("status", "result", *STATUSES_BY_ROLE)
        ours = clause.is_about_jobs and (cued or described or clause.has("last") or bool(clause.ids or clause.place))
        ours = ours or (cued and (half_described or (clause.has("that") and len(reference.words) == 1)))
        reference = replace(reference, statuses=())  # "Is it done?" is not only about jobs that are
    return Route(intent, reference) if ours else GUESS


def _asked_for(clause: Clause) -> Intent | None:
    states = [clause.roles[role] for role in STATUSES_BY_ROLE if role in clause.roles]
    one_job = bool(clause.ids) or (clause.points and not clause.has("jobs", "all", "list"))
    if clause.has("result"):
        return "result"
    if not one_job:
        if clause.has("list", "jobs") or (clause.has("all") and (clause.has("job", "status", "show") or states)):
            return "list"
        if clause.has("which") and not clause.has("status") and (states or clause.has("job")):
            return "list"
        # Korean and Japanese have no plural: "failed job" is a list, and "job failed?" is a status.
        if (
            clause.has("job")
            and not (clause.has("status") or clause.topic or (clause.names_a_job and clause.text.isascii()))
            and max(states, default=-1) < clause.roles["job"]
        ):
            return "list"
    if (
        clause.has("picture")
        and not clause.has("status", "is_open")
        and max(states, default=-1) < clause.roles["picture"]
    ):
        return "result"
    if clause.has("status") or states or clause.ids or clause.has("job"):
        return "status"
    return None
