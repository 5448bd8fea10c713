"""What the chapter on canvases in Celery's user guide says of each kind of signature."""

import pytest
from celery import chain, chord, group, signature
from celery.canvas import StampingVisitor
from celery.exceptions import ChordError

from tests.workers.kinds.canvas.conftest import calls, get

DOUBLES = [2 * n for n in range(10)]
PAIRS = [(n, n) for n in range(10)]
CASES = {
    "by name": (lambda t: signature("add", args=(2, 2), countdown=10), (), 4),
    "with options": (lambda t: t.add.signature((2, 2), countdown=10), (), 4),
    "set": (lambda t: t.add.s(2, 2).set(countdown=1), (), 4),
    "keywords": (lambda t: t.echo.s(2, debug=True), (), [[2], {"debug": True}]),
    "partial": (lambda t: t.echo.s(2), (4,), [4, 2]),
    "clone": (lambda t: t.echo.s(2).clone(args=(4,), kwargs={"debug": True}), (), [[4, 2], {"debug": True}]),
    "immutable": (lambda t: t.add.si(2, 2), (9,), 4),
    "chain": (lambda t: chain(t.add.s(2, 2), t.add.s(4), t.add.s(8)), (), 16),
    "pipes": (lambda t: t.add.s(4, 4) | t.mul.s(8) | t.mul.s(10), (), 640),
    "independent": (lambda t: t.add.si(2, 2) | t.add.si(4, 4) | t.add.si(8, 8), (), 16),
    "partial chain": (lambda t: t.add.s(4) | t.mul.s(8), (16,), 160),
    "chains combined": (lambda t: t.add.s(4, 16) | t.mul.s(2) | (t.add.s(4) | t.mul.s(8)), (), 352),
    "group": (lambda t: group(t.add.s(n, n) for n in range(10)), (), DOUBLES),
    "chord": (lambda t: chord((t.add.s(n, n) for n in range(100)), t.tsum.s()), (), 9900),
    "immutable body": (lambda t: chord([t.add.s(1, 1)], t.echo.si("done")), (), ["done"]),
    "upgraded group": (lambda t: group(t.add.s(n, n) for n in range(10)) | t.tsum.s(), (), 90),
    "forwarded": (lambda t: t.add.s(4, 4) | group(t.add.s(1), t.mul.s(2)), (), [9, 16]),
    "not forwarded": (lambda t: t.add.s(4, 4) | group(t.add.si(n, n) for n in range(10)), (), DOUBLES),
    "group of one unrolled": (lambda t: chain(t.add.s(2, 2), group(t.add.s(1)), t.add.s(1)), (), 6),
    "empty group": (lambda t: group(), (), []),
    "empty header": (lambda t: chord([], t.echo.s()), (), [[]]),
    "map": (lambda t: t.tsum.map([list(range(10)), list(range(100))]), (), [45, 4950]),
    "starmap": (lambda t: t.add.starmap(iter(PAIRS)).set(countdown=10), (), DOUBLES),
    "chunks": (lambda t: t.add.chunks(iter(PAIRS), 4), (), [DOUBLES[:4], DOUBLES[4:8], DOUBLES[8:]]),
    "chunks as a group": (lambda t: t.add.chunks(PAIRS, 5).group(), (), [DOUBLES[:5], DOUBLES[5:]]),
}


@pytest.mark.slow
def test_each_signature_gives_what_the_guide_says(yard, t):
    got = {name: get(yard, build(t), *args) for name, (build, args, _) in CASES.items()}
    assert got == {name: expected for name, (*_, expected) in CASES.items()}


def test_new_keywords_outrank_a_signatures_own_and_reach_only_the_first_task(yard, t):
    assert get(yard, t.echo.s(a=1, b=1) | t.echo.s(), b=2) == [[[], {"a": 1, "b": 2}]]


def test_links_get_the_result_and_are_no_part_of_it(yard, t, ledger):
    first = t.add.s(2, 2)
    first.link(t.mul.s(16))
    first.link(t.echo.si("reset"))

    assert get(yard, first) == 4
    made = {(call["task"], call["args"]) for call in ledger.read("call")}
    assert made == {("add", "[2, 2]"), ("mul", "[4, 16]"), ("echo", "['reset']")}


def test_a_failure_calls_errbacks_of_both_styles_and_no_link(yard, t, ledger):
    failing = t.boom.s().set(task_id="the-id", link=t.echo.s()).on_error(t.on_error.s()).on_error(t.on_error_id.s())

    with pytest.raises(ValueError, match="boom"):
        get(yard, failing)

    told = [(entry["label"], entry.get("error"), entry["id"]) for entry in ledger.read("errback")]
    assert told == [(None, "ValueError", "the-id"), ("old", None, "the-id")]
    assert "echo" not in calls(ledger)


def test_a_groups_errback_is_called_for_each_member_that_fails(yard, t, ledger):
    members = group(t.boom.s(), t.add.s(1, 1), t.boom.s())
    members.link_error(t.on_error.s())

    with pytest.raises(ValueError, match="boom"):
        get(yard, members)
    assert len(ledger.read("errback")) == 2


def test_a_failed_header_runs_to_its_end_and_fails_the_body_with_a_chord_error(yard, t, ledger):
    header = [t.add.s(4, 4), t.boom.s().set(task_id="culprit"), t.add.s(8, 8)]

    with pytest.raises(ChordError, match=r"Dependency culprit raised ValueError\('boom'\)"):
        get(yard, chord(header, t.tsum.s().on_error(t.on_error.s())))

    assert calls(ledger) == ["add", "boom", "add"]
    assert [entry["error"] for entry in ledger.read("errback")] == ["ChordError"]


def test_a_skewed_group_starts_its_members_apart(yard, t, ledger):
    yard.manager.start_canvas(group([t.add.s(n, n) for n in range(3)]).skew(start=100, stop=1000, step=100))
    seen = []
    for _ in range(3):
        yard.work()
        seen.append(len(calls(ledger)))
        yard.advance(101)
    assert [*seen, len(calls(ledger))] == [0, 1, 2, 3]


def test_stamps_reach_each_tasks_request(celery, open_yard):
    @celery.task(name="stamps", bind=True, shared=False)
    def stamps(self, *earlier):
        return [*earlier, self.request.stamps]

    class Monitor(StampingVisitor):
        def on_signature(self, sig, **headers):
            return {"monitor": "m1"}

    canvas = stamps.s() | stamps.s()
    canvas.stamp(Monitor(), batch="b7")

    both = {"monitor": "m1", "batch": "b7"}
    assert get(open_yard(), canvas) == [[both], both]
