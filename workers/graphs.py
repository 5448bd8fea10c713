"""Pictures of a kind's phases, and of the path that a job has taken through its phases or its canvas."""

import ast
import inspect
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import groupby, pairwise
from typing import Any, Literal

from workyard.orchestrator.client.job_reader import JobReader
from workyard.orchestrator.definitions.workflow import Workflow
from workyard.schemas.catalog import KindInfo
from workyard.schemas.extras import require
from workyard.schemas.jobs import Job
from workyard.schemas.values import shorten
from workyard.workers.kinds.canvas import plan as plans
from workyard.workers.kinds.canvas.wire import KIND as CANVAS
from workyard.workers.kinds.diagram.manifests.manifest import Edge, Group, Manifest, Node, Style

State = Literal["plain", "ahead", "done", "current", "failed", "stopped"]
Move = tuple[str, str]

START = "(start)"
MOST_NODES, MOST_BRANCHES = 40, 6
STYLES: dict[State, Style] = {
    "plain": Style(),
    "ahead": Style(fill="#ffffff", stroke="#8793a5", text="#5b6779", dashed=True),
    "done": Style(fill="#e6f4ea", stroke="#549468"),
    "current": Style(fill="#e8f0fb", stroke="#1f5bd6", stroke_width=2.5, bold=True),
    "failed": Style(fill="#fde8e8", stroke="#bf2730", stroke_width=2.5, bold=True),
    "stopped": Style(fill="#f1f3f6", stroke="#5b6779", stroke_width=2.5, bold=True),
}
_STATE_BY_STATUS: dict[str, State] = {
    "completed": "done",
    "partial_success": "done",
    "failed": "failed",
    "canceled": "stopped",
    "compensating": "stopped",
}


def svg_of(manifest: Manifest) -> bytes:
    require("A graph", "diagram")
    return _drawn(manifest.model_dump_json())


@lru_cache(maxsize=256)
def _drawn(manifest: str) -> bytes:
    """The jobs of a kind mostly take the same few paths."""
    from workyard.workers.kinds.diagram.forge import draw

    return draw(Manifest.model_validate_json(manifest)).svg


def kind_graph(kind: KindInfo, jumps: Iterable[Move] = ()) -> Manifest:
    """The phases in their written order, with `jumps` as dashed arrows."""
    names = [phase.name for phase in kind.phases]
    graph = _begun()
    graph.nodes += [_node(name, name, "plain") for name in names]
    onward = [] if kind.name == CANVAS else list(pairwise([START, *names]))  # its phases are queues
    graph.edges += [Edge(source=source, target=target) for source, target in onward]
    graph.edges += [Edge(source=a, target=b, line="dashed") for a, b in dict.fromkeys(jumps) if (a, b) not in onward]
    return graph


def jumps_of(workflow: Workflow[Any]) -> list[Move]:
    """Each `Goto` whose target is written out in a phase's own function."""
    jumps = []
    for phase in workflow.phases.values():
        with suppress(OSError, TypeError, SyntaxError):  # there is no source
            for call in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(phase.function)))):
                if isinstance(call, ast.Call) and ast.unparse(call.func).rpartition(".")[2] == "Goto":
                    given = [*call.args[:1], *(word.value for word in call.keywords if word.arg == "phase")]
                    jumps += [(phase.name, name) for to in given for name in _literals(to) if name in workflow.phases]
    return jumps


def _literals(expression: ast.expr) -> list[Any]:
    if isinstance(expression, ast.IfExp):
        return _literals(expression.body) + _literals(expression.orelse)
    return [expression.value] if isinstance(expression, ast.Constant) else []


def job_graph(reader: JobReader, job_id: str, kinds: Sequence[KindInfo]) -> Manifest:
    job = reader.job(job_id)
    state = _STATE_BY_STATUS.get(job.status, "current")
    if job.kind == CANVAS:
        first, *later = reader.checkpoints(job_id)
        return _canvas_graph(first.state, later[-1].state if later else {}, state)
    phases = next(([phase.name for phase in kind.phases] for kind in kinds if kind.name == job.kind), [])
    return _path_graph(phases, _path(reader, job), state)


def _path(reader: JobReader, job: Job) -> list[str]:
    """The phase of each step whose events are still kept. Another attempt at a step is not another visit."""
    steps: dict[Any, str] = {0: START}
    events, _ = reader.events(job.id, None)
    if events and events[0].type != "job.created":
        steps.clear()
    while events:
        steps |= {e.data["step"]: e.data["phase"] for e in events if e.type == "phase.started" and "step" in e.data}
        events, _ = reader.events(job.id, events[-1].id)
    path = list(steps.values())
    # A compensation takes a step's number, but is in no phase.
    arrived = path[-1:] == [job.phase] and (job.step in steps or job.final or job.status == "compensating")
    return path if arrived else [*path, job.phase]


def _path_graph(phases: Sequence[str], path: Sequence[str], state: State) -> Manifest:
    graph, taken = _begun(), Counter(pairwise(path))
    for name in dict.fromkeys([*phases, *path]):  # a deploy may have removed a phase that the job went through
        if name != START:
            graph.nodes.append(_node(name, name, state if name == path[-1] else "done" if name in path else "ahead"))
    for move in dict.fromkeys([*pairwise([START, *phases]), *taken]):
        graph.edges.append(_edge(*move, taken[move]))
    return graph


def _canvas_graph(given: Mapping[str, Any], latest: Mapping[str, Any], state: State) -> Manifest:
    plan = plans.make_plan(given["canvas"], given.get("args"), given.get("kwargs"))
    todo = latest.get("todo", plan) if not given.get("remote") else plan
    # A task that replaces itself puts other nodes at the head of `todo`, so the two are matched from their ends.
    left = 0
    while left < min(len(plan), len(todo)) and _name(plan[-left - 1]) == _name(todo[-left - 1]):
        left += 1
    at = len(plan) if state == "done" and (not todo or given.get("remote")) else len(plan) - left - (len(todo) > left)
    states: list[State] = ["done" if n < at else "ahead" for n in range(len(plan))]
    if 0 <= at < len(plan):
        states[at] = "stopped" if state == "done" else state
    graph = _begun()
    _add_plan(graph, plan, states, START, None)
    return graph


def _add_plan(
    graph: Manifest, plan: plans.Plan, states: Sequence[State], before: str | None, group: str | None
) -> None:
    for number, (node, state) in enumerate(zip(plan, states, strict=True)):
        name = f"n{len(graph.nodes)}.{len(graph.groups)}"
        if full := len(graph.nodes) >= MOST_NODES and len(plan) - number > 1:
            state = next((its for its in states[number:] if its != "done"), "done")
            graph.nodes.append(_node(name, f"{len(plan) - number:,} more", state, group))
        elif node.get("fork"):
            _add_fork(graph, name, node["fork"], state, group)
        else:
            graph.nodes.append(_node(name, _name(node), state, group))
        if before:
            graph.edges.append(_edge(before, name, state not in ("ahead", "plain")))
        if full:
            return
        before = name


def _add_fork(graph: Manifest, name: str, members: list[plans.Plan], state: State, parent: str | None) -> None:
    """Its members are child jobs with paths of their own, so only a fork that is done says how they went."""
    frame = Style(stroke=STYLES[state].stroke, stroke_width=STYLES[state].stroke_width, dashed=state == "ahead")
    graph.groups.append(Group(id=name, label=f"group of {len(members):,}", parent=parent, style=frame))
    inner: State = state if state in ("done", "ahead") else "plain"
    branches = [list(alike) for _, alike in groupby(members, plans.describe)]
    for alike in branches[:MOST_BRANCHES]:
        if len(alike) == 1:
            _add_plan(graph, alike[0], [inner] * len(alike[0]), None, name)
        else:
            label = f"{shorten(plans.describe(alike[0]), 60)} × {len(alike):,}"
            graph.nodes.append(_node(f"{name}.{len(graph.nodes)}", label, inner, name))
    if rest := sum(map(len, branches[MOST_BRANCHES:])):
        graph.nodes.append(_node(f"{name}.rest", f"{rest:,} more", inner, name))


def _name(node: plans.Node) -> str:
    return plans.describe([node])


def _begun() -> Manifest:
    return Manifest(nodes=[Node(id=START, label="", shape="start")])


def _node(name: str, label: str, state: State, group: str | None = None) -> Node:
    return Node(id=name, label=shorten(label, 80), shape="rounded", style=STYLES[state], group=group)


def _edge(source: str, target: str, times: int) -> Edge:
    if not times:
        return Edge(source=source, target=target, line="dashed", style=Style(stroke="#8793a5"))
    label = f"× {times:,}" if times > 1 else ""
    return Edge(source=source, target=target, label=label, style=Style(stroke="#12733f", stroke_width=2))
