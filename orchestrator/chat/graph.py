"""The GeneralManager's graph: route, one node per intent, reply."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, Any, TypedDict

from langgraph.graph import END, START, StateGraph

from workyard.orchestrator.chat import intents, rules
from workyard.orchestrator.chat.clauses import language_of
from workyard.orchestrator.chat.history import History, StoredTurn
from workyard.orchestrator.chat.intents import Exchange, Outcome
from workyard.orchestrator.chat.judge import judge
from workyard.orchestrator.chat.phrases import Voice
from workyard.orchestrator.chat.references import Requested, Scene
from workyard.orchestrator.chat.routes import Route
from workyard.schemas.errors import Conflict, InvalidInput, NotFound
from workyard.schemas.jobs import Reply
from workyard.schemas.values import check_size, shorten, strict_json
from workyard.store.store import Store

if TYPE_CHECKING:
    from workyard.orchestrator.client.manager import GeneralManager

JOBS_IN_MIND = 100
REQUEST_IN_MIND = 1000
KEPT_TEXT = 4000
QUESTION_LASTS = timedelta(minutes=15)
NODES: dict[str, Callable[[Exchange, Route], Outcome]] = {
    "start": intents.start,
    "status": intents.status,
    "cancel": intents.cancel,
    "result": intents.result,
    "list": intents.list_,
    "remark": intents.remark,
}


class State(TypedDict, total=False):
    history: History
    key: str | None
    exchange: Exchange
    routed: Route
    outcome: Outcome
    answer: Reply


def converse(
    manager: "GeneralManager", store: Store, text: str, conversation: str, key: str | None, scope: str | None
) -> Reply:
    settings = manager.settings
    if not isinstance(text, str) or not text.strip():
        raise InvalidInput("A chat message needs text.")
    check_size(len(strict_json(text, "The message", settings).encode()), "The message", settings, "max_input_bytes")
    history = History(store, conversation, scope)
    if key is None:
        return _carry_out(manager, history, text)
    with history.claim(key) as start_key:
        for asked, reply in pairwise(history.read()):
            if asked.idempotency_key != key:
                continue
            if asked.text != shorten(text.strip(), KEPT_TEXT):
                raise Conflict("This idempotency key was used for another message.", code="IDEMPOTENCY_CONFLICT")
            return Reply(intent=reply.intent, text=reply.text, job_ids=reply.job_ids)
        return _carry_out(manager, history, text, key, start_key)


def _carry_out(
    manager: "GeneralManager", history: History, text: str, key: str | None = None, start_key: str | None = None
) -> Reply:
    scene = _recall(manager, history)
    language = language_of(text[:KEPT_TEXT], scene.turns[-1].language if scene.turns else "en")
    exchange = Exchange(manager, text.strip(), history.labels, scene, Voice(language), start_key)
    reply: Reply = build().invoke({"history": history, "exchange": exchange, "key": key})["answer"]
    return reply


@cache
def build() -> Any:
    graph = StateGraph(State)
    graph.add_node("route", _route)
    graph.add_node("reply", _reply)
    for name, act in NODES.items():
        graph.add_node(name, lambda state, act=act: {"outcome": act(state["exchange"], state["routed"])})
        graph.add_edge(name, "reply")
    graph.add_edge(START, "route")
    graph.add_conditional_edges("route", lambda state: state["routed"].intent or "remark", list(NODES))
    graph.add_edge("reply", END)
    return graph.compile(checkpointer=False)  # or, called from a user's own graph, it would take that one's


def _recall(manager: "GeneralManager", history: History) -> Scene:
    turns = history.read()
    if turns and datetime.now(UTC) - turns[-1].at > QUESTION_LASTS:
        turns[-1] = turns[-1].model_copy(update={"asks": None})
    requests = {reply.job_ids[0]: asked.text[:REQUEST_IN_MIND] for asked, reply in pairwise(turns) if reply.started}
    jobs = manager.list(labels=history.labels, limit=JOBS_IN_MIND).items[::-1]
    scene = Scene([Requested(**dict(job), request=requests.get(job.id, job.title)) for job in jobs], turns)
    named = next((turn.job_ids for turn in reversed(turns) if turn.job_ids), [])
    return _with_jobs(manager, scene, [*named, *scene.lines])


def _with_jobs(manager: "GeneralManager", scene: Scene, prefixes: Sequence[str]) -> Scene:
    """An id may name a job from outside the conversation."""
    visitors = list(scene.visitors)
    for prefix in prefixes:
        if not any(job.id.startswith(prefix) for job in (*scene.jobs, *visitors)):
            with suppress(NotFound):
                visitors.append(manager.status(manager.resolve(prefix)))
    return replace(scene, visitors=visitors)


def _route(state: State) -> State:
    exchange = state["exchange"]
    settings = exchange.manager.settings
    route = rules.route(exchange.text, exchange.scene)
    if route.guess and settings.model:
        route = judge(exchange.text, exchange.scene, settings) or route
    try:
        scene = _with_jobs(exchange.manager, exchange.scene, route.reference.ids)
    except InvalidInput:
        return {"routed": Route(None, remark="longer_id")}
    return {"routed": route, "exchange": replace(exchange, scene=scene)}


def _reply(state: State) -> State:
    exchange, route, outcome = state["exchange"], state["routed"], state["outcome"]
    text = f"{outcome.text}\n{exchange.say('more')}" if route.more else outcome.text
    job_ids, now = [job.id for job in outcome.jobs], datetime.now(UTC)
    answer = Reply(intent=None if outcome.asks else route.intent, text=text, job_ids=job_ids)
    state["history"].add(
        StoredTurn(role="user", text=shorten(exchange.text, KEPT_TEXT), at=now, idempotency_key=state["key"]),
        StoredTurn(
            role="assistant",
            text=text,
            job_ids=job_ids,
            at=now,
            asks=outcome.asks,
            confirms=outcome.confirms,
            numbered=outcome.numbered,
            started=route.intent == "start" and bool(job_ids),
            missed=route.intent is not None and not job_ids,
            language=exchange.say.language,
            intent=answer.intent,
        ),
    )
    return {"answer": answer}
