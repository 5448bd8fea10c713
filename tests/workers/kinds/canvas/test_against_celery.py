"""Random nested canvases give the same results, and make the same calls, as in a real Celery worker."""

import os
from collections import Counter
from types import SimpleNamespace

import pytest
from celery import chain, chord, group
from celery.exceptions import ChordError
from celery.result import GroupResult
from hypothesis import HealthCheck, Phase, assume, example, given, settings
from hypothesis import strategies as st

from tests.apps import celery_tasks
from tests.harness.ledger import until
from tests.harness.stepped import RealYard
from tests.workers.kinds.canvas.conftest import celery_worker, get
from workyard import App

EXAMPLES = int(os.environ.get("CANVAS_EXAMPLES", "40"))

names = st.sampled_from(["echo"] * 10 + ["shaky", "shaky", "fan", "relay", "boom", "hopeless"])
tasks = st.tuples(st.just("task"), names, st.sampled_from(["", "", "", "immutable", "link", "errback"]))
maps = st.tuples(st.sampled_from(["map", "starmap"]), st.integers(0, 2))


def nested(inner):
    some = st.lists(inner, min_size=1, max_size=3)
    return st.one_of(
        st.tuples(st.just("chain"), some), st.tuples(st.just("group"), some), st.tuples(st.just("chord"), some, inner)
    )


leaves = st.integers(0, 7).flatmap(lambda n: maps if n == 7 else tasks)
shapes = nested(st.recursive(leaves, nested, max_leaves=4))


def build(shape, t, numbers):
    """Each task gets a number of its own, and echoes all that it is given."""
    match shape:
        case ("task", name, extra):
            signature = getattr(t, name).signature((n := next(numbers),), immutable=extra == "immutable")
            if extra == "link":
                signature.link(t.echo.s(f"link {n}"))
            if extra == "errback":
                signature.link_error(t.on_error.s(label=n))
            return signature
        case ("map" | "starmap" as kind, size):
            return getattr(t.echo, kind)([[next(numbers)] for _ in range(size)])
        case ("chord", header, body):
            return chord([build(part, t, numbers) for part in header], build(body, t, numbers))
        case (kind, parts):
            return {"chain": chain, "group": group}[kind]([build(part, t, numbers) for part in parts])


def celery_errs(signature, top=True, followed=False):
    """Two faults of Celery's that docs/reference/celery.md lists among the differences."""
    if signature.subtask_type == "chain":
        *earlier, last = signature.tasks
        return any(celery_errs(part, False, True) for part in earlier) or celery_errs(last, False, followed)
    if signature.subtask_type not in ("group", "chord"):
        return False
    members = list(getattr(signature.tasks, "tasks", signature.tasks))
    top = top and signature.subtask_type == "group"
    reverses = not top and any(member.subtask_type == "group" and len(member.tasks) > 1 for member in members)
    if reverses or any(celery_errs(member, top) for member in members):
        return True
    if signature.subtask_type == "group":
        return False
    last = signature.body
    while last.subtask_type in ("chain", "chord"):
        last = last.tasks[-1] if last.subtask_type == "chain" else last.body
    return (followed and last.subtask_type == "group") or celery_errs(signature.body, False, followed)


def stored(result):
    """What `get` gives, without its subscriptions, which would outlive the server."""
    if isinstance(result, GroupResult):
        return [stored(member) for member in result.results]
    assert result.ready()
    if result.failed():
        raise result.result
    return result.result


def outcome(read):
    try:
        return read()
    except (ValueError, KeyError, ChordError):
        return "failed"  # which of several failures is named depends on their order in time


@pytest.mark.slow
@pytest.mark.timeout(EXAMPLES * 4)
@pytest.mark.filterwarnings("ignore::celery.exceptions.CPendingDeprecationWarning")
def test_random_canvases_give_the_results_and_make_the_calls_that_celery_does(fleet, server, ledger):
    fleet = fleet()
    celery_worker(fleet, fleet.server.url)
    theirs = celery_tasks.make_celery(fleet.server.url, backend=True)
    backend = theirs.backend
    backend.on_task_call = backend.add_pending_result = backend.remove_pending_result = lambda *_, **__: None
    t = SimpleNamespace(**{name: task for name, task in theirs.tasks.items() if "." not in name})

    def take_calls():
        entries = ledger.read("call") + ledger.read("errback")
        (ledger.folder / "ledger.jsonl").write_text("")
        return Counter((e.get("task"), e.get("args"), e.get("retries"), e.get("label")) for e in entries)

    def drain():
        """Its one process takes messages in order, so it is idle if nothing else begins before two marks in a row."""
        begun = None
        while begun != (begun := len(ledger.read("prerun"))):
            for _ in range(2):
                until(theirs.send_task(celery_tasks.MARK).ready, "Celery's worker")

    @settings(
        max_examples=EXAMPLES,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.explicit, Phase.generate],
    )
    @given(shapes)
    @example(("chord", [("task", "shaky", ""), ("task", "boom", "errback")], ("task", "echo", "errback")))
    def check(shape):
        theirs.set_current()
        assume(not celery_errs(build(shape, t, iter(range(1000)))))
        take_calls()
        sent = build(shape, t, iter(range(1000))).apply_async(("start",))
        drain()
        made = take_calls()
        # Celery leaves some chords pending for ever after a failure in a chord inside them.
        stuck = not sent.ready() and any(name in ("boom", "hopeless") for name, *_ in made)
        expected = "failed" if stuck else outcome(lambda: stored(sent)), made
        assert (outcome(lambda: get(yard, build(shape, t, iter(range(1000))), "start")), take_calls()) == expected

    with theirs, celery_tasks.make_celery(server.url) as ours, RealYard(App(builtins=(), celery=ours), server) as yard:
        check()
