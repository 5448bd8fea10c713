"""What each intent does, through the same methods of the GeneralManager that every other caller uses."""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from workyard.orchestrator.chat.phrases import Voice, name_of
from workyard.orchestrator.chat.references import Reference, Scene, described_by, resolve
from workyard.orchestrator.chat.routes import Route
from workyard.schemas.errors import InvalidInput, ResultTimeout
from workyard.schemas.jobs import Job
from workyard.schemas.values import dump, shorten

if TYPE_CHECKING:
    from workyard.orchestrator.client.manager import GeneralManager

LISTED = 10
SUMMARY_LENGTH = 1500
# Left in, the request in "A -> B 그려줘" would become part of the last node's name.
_REQUEST_AFTER_ARROWS = re.compile(
    r"(?<![>→])(?:(?:[을를]? (?:다이어그램|순서도|그림|흐름)\w{0,2}|[을를])?(?: 좀| 하나)?"
    r" (?:그려|만들어|부탁)[\w ]{0,8}"
    r"(?:[.,!] (?:고마워|감사)\w{0,4})?"
    r"|[ をの]{1,2}(?:図|フローチャート)?[をにで]?(?:描いて|して|作って)\w{0,8})[.。!?？]?$"
)


@dataclass(frozen=True)
class Exchange:
    manager: "GeneralManager"
    text: str
    labels: dict[str, str]
    scene: Scene
    say: Voice
    start_key: str | None = None
    """So that a message sent again starts no second job, even if the server died before it recorded its reply."""


@dataclass(frozen=True)
class Outcome:
    text: str
    jobs: list[Job] = field(default_factory=list)
    asks: Literal["status", "cancel", "result"] | None = None
    confirms: bool = False
    numbered: bool = False


def start(exchange: Exchange, route: Route) -> Outcome:
    manager, say, text = exchange.manager, exchange.say, exchange.text
    if route.kind == "diagram" and re.search("->|→", text):
        text = _REQUEST_AFTER_ARROWS.sub("", text)
    try:
        text_field = manager.kind(route.kind).text_field or "text"
        job = manager.start(route.kind, {text_field: text}, labels=exchange.labels, idempotency_key=exchange.start_key)
    except InvalidInput as error:
        return Outcome(say("refused", cause=error.message))
    if job.final:  # an equal diagram is kept
        return _result_of(exchange, job)
    return Outcome(_lines(say("started", kind=job.kind, id=job.id[:8]), _unserved(exchange, job)), [job])


def status(exchange: Exchange, route: Route) -> Outcome:
    jobs = _meant(exchange, route)
    if len(jobs) == 1:
        return Outcome(_lines(exchange.say.status(jobs[0]), _unserved(exchange, jobs[0])), jobs)
    return _listing(exchange, "jobs", jobs)


def result(exchange: Exchange, route: Route) -> Outcome:
    jobs = _meant(exchange, route)
    if len(jobs) == 1:
        return _result_of(exchange, jobs[0])
    return _listing(exchange, "which", jobs, asks="result")


def list_(exchange: Exchange, route: Route) -> Outcome:
    wanted = route.reference
    jobs = [job for job in exchange.scene.jobs if not wanted.statuses or job.status in wanted.statuses]
    return _listing(exchange, "jobs", described_by(wanted.words, [j for j in jobs if wanted.kind in (None, j.kind)]))


def cancel(exchange: Exchange, route: Route) -> Outcome:
    say, reference = exchange.say, route.reference
    meant, exact = resolve(reference, exchange.scene)
    jobs = [job for job in meant if not job.final]
    if not meant:
        return _nothing_found(exchange)
    if not jobs:
        return Outcome(_lines(say("too_late"), say.status(meant[-1])), meant[-1:])
    each_named = reference.every and all(sum(j.id.startswith(i) for j in meant) <= 1 for i in reference.ids)
    if len(jobs) > 1 and not each_named:
        return _listing(exchange, "which_to_cancel", jobs, asks="cancel")
    # A short id could be any job's by chance.
    stranger = any(not exchange.labels.items() <= job.labels.items() for job in jobs)
    by_chance = stranger and any(len(prefix) < 8 for prefix in reference.ids)
    # Said twice, a bare "cancel" must not go on to the next job.
    unmentioned = reference == Reference() and jobs[0] not in exchange.scene.in_focus
    if route.doubt or not exact or by_chance or unmentioned or (len(jobs) > 1 and not reference.ids):
        return Outcome(say.listing("confirm", jobs), jobs, asks="cancel", confirms=True, numbered=True)
    canceled = [exchange.manager.cancel(job.id) for job in jobs]
    return Outcome(_lines(*(_after_cancel(say, job) for job in canceled)), canceled)


def remark(exchange: Exchange, route: Route) -> Outcome:
    return Outcome(exchange.say(route.remark))


def _meant(exchange: Exchange, route: Route) -> list[Job]:
    """To read is harmless, so a message that names no job means the one last talked about."""
    if route.reference == Reference() and exchange.scene.in_focus:
        return exchange.scene.in_focus
    jobs, _ = resolve(route.reference, exchange.scene)
    if len(jobs) > 1 and not (route.reference.words or route.reference.ids or route.reference.every):
        return [job for job in exchange.scene.in_focus if job in jobs] or jobs[-1:]
    return jobs


def _after_cancel(say: Voice, job: Job) -> str:
    if job.final and job.status != "canceled":  # it ended first
        return say.status(job)
    return say("did_cancel" if job.final else "canceling", name=name_of(job))


def _result_of(exchange: Exchange, job: Job) -> Outcome:
    say = exchange.say
    try:
        found = exchange.manager.result(job.id, timeout=0) if job.final else None
    except ResultTimeout:  # it was retried just now
        found = None
    if found is None:
        return Outcome(_lines(say.status(job), say("no_result")), [job])
    files = ", ".join(artifact.name for artifact in found.artifacts[:LISTED])
    summary = shorten(_summary(found.output, bool(files)), SUMMARY_LENGTH)
    notes = (shorten(note, 200) for note in found.notes[:3])
    return Outcome(_lines(say.status(job), summary, *notes, files and say("files", names=files)), [job])


def _summary(output: Any, has_files: bool) -> str:
    if isinstance(output, dict):
        output = output.get("answer") or output.get("summary") or (None if has_files else output)
    return "" if output is None else output if isinstance(output, str) else dump(output)


def _listing(
    exchange: Exchange, heading: str, jobs: list[Job], asks: Literal["cancel", "result"] | None = None
) -> Outcome:
    if not jobs:
        return _nothing_found(exchange)
    shown = jobs[-LISTED:]  # oldest first, so that "the last one" is both the newest and the last line
    older = exchange.say("older") if len(jobs) > LISTED else ""
    return Outcome(_lines(exchange.say.listing(heading, shown), older), shown, asks, numbered=True)


def _nothing_found(exchange: Exchange) -> Outcome:
    return Outcome(exchange.say("no_match" if exchange.scene.jobs else "no_jobs"))


def _unserved(exchange: Exchange, job: Job) -> str:
    if job.status != "queued" or any(queue.workers for queue in exchange.manager.queues() if queue.name == job.queue):
        return ""
    return exchange.say("unserved", queue=job.queue)


def _lines(*lines: str) -> str:
    return "\n".join(filter(None, lines))
