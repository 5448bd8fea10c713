"""Child jobs on a real server, with a worker and a clock that move only when told to."""

import json
from contextlib import ExitStack

import pytest
from pydantic import BaseModel

from tests.apps.children import app, leaves
from tests.harness.stepped import RealYard
from workyard import App, Finish, InvalidInput, NotFound, TransientError
from workyard.orchestrator.maintenance.reconciler import BATCH
from workyard.reference import add_reference_setup
from workyard.schemas.settings import DAY, load_settings


class Memory(BaseModel):
    ids: list[str] = []


@pytest.fixture
def open_yard(server, ledger):
    with ExitStack() as stack:
        yield lambda app=app, **settings: stack.enter_context(RealYard(app, server, **settings))


@pytest.fixture
def yard(open_yard):
    return open_yard()


def app_with(*phases, **options):
    """An app whose kind "parent" has these phases."""
    made = App(builtins=["tool"])
    add_reference_setup(made)
    parent = made.workflow("parent", state=Memory, **options)
    for number, phase in enumerate(phases):
        parent.phase(name=f"phase{number}")(phase)
    return made


def weather(ctx, city="Oslo", **options):
    return ctx.start("tool", {"tool": "WeatherTool", "args": {"city": city}}, **options)


def children(yard, job_id):
    return yard.manager.list(parent_id=job_id, limit=500).items[::-1]


def statuses(yard):
    return [job.status for job in yard.manager.list(limit=500).items[::-1]]


def events(yard, job_id, event_type):
    return [event.data for event in yard.manager.events(job_id) if event.type == event_type]


def expiry(server, job_id):
    stored = json.loads(server.client.hget(f"workyard:job:{job_id}:data", "record")).get("expires_at")
    assert (stored is None) == (server.client.ttl(f"workyard:job:{job_id}:data") == -1)
    return stored and int(stored)


def keys_kept_for_ever(server):
    lasting = (key for key in server.client.scan_iter(count=10_000) if server.client.ttl(key) == -1)
    return [key for key in lasting if not key.startswith("workyard:catalog:")]


def test_results_come_in_the_order_asked_for_with_every_kind_of_ending_among_them(yard):
    plan = [{"name": "slow", "ask": True}, {"fail": True}, {"name": "half", "partial": True}, {"ask": True}]
    parent = yard.start("node", {"children": [*plan, {"name": "quick"}]})
    slow, _, _, unwanted, _ = children(yard, parent.id)

    yard.manager.cancel(unwanted.id)
    yard.answer(slow.id, "reply", text="yes")

    assert yard.finish(parent.id).output == ["slow", "BROKE", "half", "USER_CANCELLATION", "quick"]


def test_wait_takes_a_generator_repeated_ids_or_none(open_yard):
    def phase(state, ctx):
        assert ctx.wait([]) == []
        a, b = (result.id for result in ctx.wait(weather(ctx, city) for city in "AB"))
        return Finish([result.output.split()[-2] for result in ctx.wait([b, a, b])])

    assert open_yard(app_with(phase)).run("parent").output == ["B", "A", "B"]


def test_a_later_phase_can_wait_for_children_of_an_earlier_one(open_yard):
    made = app_with(
        lambda state, ctx: state.ids.append(weather(ctx, delay=60)),
        lambda state, ctx: Finish(ctx.wait(state.ids)[0].output),
    )
    assert open_yard(made).run("parent").output == "Sunny and 21 °C in Oslo (simulated)"


def test_a_parked_parent_holds_no_lease_message_or_timer_and_runs_only_once_more(yard, server, ledger):
    parent = yard.start("node", {"children": leaves(3, ask=True)})

    assert parent.status == "waiting"
    assert not server.client.keys("workyard:broker:*")
    assert server.client.zscore("workyard:steps:timers", parent.id) is None
    for child in children(yard, parent.id):
        assert len(ledger.read("run", name="root")) == 1
        yard.answer(child.id, "reply", text="yes")
    assert yard.manager.status(parent.id).status == "completed"
    assert len(ledger.read("run", name="root")) == 2


def test_a_phase_that_fails_and_runs_again_starts_no_child_twice(open_yard):
    def phase(state, ctx):
        state.ids = [weather(ctx) for _ in range(ctx.attempt)]
        if ctx.attempt < 3:
            raise TransientError("Not yet.")

    yard = open_yard(app_with(phase))
    result = yard.run("parent")

    assert [child.id for child in children(yard, result.id)] == result.output["ids"]
    assert len(result.output["ids"]) == 3


def test_a_child_that_ends_just_before_its_parent_parks_still_wakes_it(open_yard):
    def phase(state, ctx):
        child = weather(ctx)
        try:
            return Finish(ctx.wait([child])[0].status)
        finally:
            yard.manager.cancel(child)

    yard = open_yard(app_with(phase))
    assert yard.run("parent").output == "canceled"


def test_a_child_retried_while_its_parent_waits_is_waited_for_again(yard):
    parent = yard.start("node", {"children": leaves(2, ask=True)})
    first, second = children(yard, parent.id)
    yard.manager.cancel(first.id)
    yard.manager.retry(first.id)

    yard.answer(second.id, "reply", text="yes")
    assert yard.manager.status(parent.id).status == "waiting"
    yard.answer(first.id, "reply", text="yes")
    assert yard.finish(parent.id).output == ["leaf 0", "leaf 1"]


def test_status_and_list_name_the_parent(yard):
    root = yard.run("node", {"children": [{"children": leaves(2)}]})
    (middle,) = children(yard, root.id)

    assert yard.manager.status(root.id).parent_id is None
    assert yard.manager.status(middle.id).parent_id == root.id
    assert [job.parent_id for job in yard.manager.list().items] == [middle.id, middle.id, root.id, None]
    assert len(yard.manager.list(parent_id=middle.id, status="completed").items) == 2


def test_a_child_has_its_parents_priority_and_labels_under_its_own(open_yard):
    def phase(state, ctx):
        weather(ctx)
        weather(ctx, priority="low", labels={"part": "2", "more": "x"})

    yard = open_yard(app_with(phase))
    parent = yard.run("parent", priority="high", labels={"team": "a", "part": "0"})

    assert [(child.priority, child.labels) for child in children(yard, parent.id)] == [
        ("high", {"team": "a", "part": "0"}),
        ("low", {"team": "a", "part": "2", "more": "x"}),
    ]


def test_progress_counts_every_child_of_a_small_parent(yard):
    parent = yard.run("node", {"children": [*leaves(2), {"fail": True}]})
    assert events(yard, parent.id, "children.progress") == [{"done": n, "total": 3} for n in range(4)]


@pytest.mark.slow
def test_cost_is_linear_in_children_and_progress_is_told_once_a_percent(open_yard, server):
    def commands_per_child(count):
        made = app_with(lambda state, ctx: Finish(len(ctx.wait(weather(ctx) for _ in range(count)))))
        yard, before = open_yard(made), server.client.info("stats")["total_commands_processed"]
        result = yard.run("parent")
        assert result.output == count
        done = [event["done"] for event in events(yard, result.id, "children.progress")]
        assert done == list(range(0, count + 1, count // 100))
        return (server.client.info("stats")["total_commands_processed"] - before) / count

    assert commands_per_child(400) <= 1.02 * commands_per_child(100)


def test_cancel_reaches_every_descendant_with_no_worker_up(yard, server):
    wide = {"children": leaves(BATCH + 1, ask=True)}
    root = yard.manager.start("node", {"children": [{"children": [wide]}, {"name": "done"}]})
    yard.work(steps=10)
    assert {"waiting", "waiting_input", "queued", "completed"} == set(statuses(yard))

    yard.manager.cancel(root.id)

    assert sorted(statuses(yard)) == ["canceled"] * (BATCH + 4) + ["completed"]
    assert yard.work() == 0
    assert keys_kept_for_ever(server) == []


@pytest.mark.parametrize("fail", [False, True])
def test_cancel_reaches_the_children_of_a_child_that_has_ended(yard, fail):
    middle = {"children": leaves(1, ask=True), "wait": False, "fail": fail}
    root = yard.start("node", {"children": [middle], "ask": True})

    yard.manager.cancel(root.id)

    assert statuses(yard) == ["canceled", "failed" if fail else "completed", "canceled"]


def test_cancel_frees_the_slots_and_places_in_line_of_children(open_yard):
    rent = {"tool": "MovieTool", "args": {"title": "Metropolis", "rent": True}}
    yard = open_yard(app_with(lambda state, ctx: Finish(ctx.wait(ctx.start("tool", rent) for _ in range(3)))))
    parent = yard.start("parent")
    assert statuses(yard) == ["waiting", "waiting_confirm", "waiting_lock", "waiting_lock"]

    yard.manager.cancel(parent.id)

    (monitor,) = yard.manager.tools().groups
    assert (statuses(yard), monitor.holders, monitor.waiting) == (["canceled"] * 4, [], 0)


def test_a_parent_canceled_while_starting_children_starts_no_more(open_yard):
    def phase(state, ctx):
        weather(ctx)
        yard.manager.cancel(ctx.job_id)
        weather(ctx)

    yard = open_yard(app_with(phase))
    yard.run("parent")
    assert statuses(yard) == ["canceled", "canceled"]


def test_retry_sends_on_the_descendants_that_were_canceled_with_the_parent_and_no_others(yard, ledger):
    root = yard.start("node", {"children": [{"name": "done"}, {"ask": True}, {"children": leaves(1, ask=True)}]})
    _, unwanted, middle = children(yard, root.id)
    yard.manager.cancel(unwanted.id)
    yard.manager.cancel(root.id)

    yard.manager.retry(root.id)
    yard.work()
    yard.answer(children(yard, middle.id)[0].id, "reply", text="yes")

    assert yard.finish(root.id).output == ["done", "USER_CANCELLATION", ["leaf 0"]]
    assert len(ledger.read("run", name="done")) == 1


def test_a_child_that_was_sent_on_can_still_be_canceled_by_itself(yard):
    root = yard.start("node", {"children": leaves(1, ask=True)})
    yard.manager.cancel(root.id)
    yard.manager.retry(root.id)
    yard.work()

    yard.manager.cancel(children(yard, root.id)[0].id)

    assert yard.finish(root.id).output == ["USER_CANCELLATION"]


def test_a_canceled_phase_that_goes_on_to_wait_sends_no_child_on(open_yard):
    def phase(state, ctx):
        child = weather(ctx)
        yard.manager.cancel(ctx.job_id)
        ctx.wait([child])

    yard = open_yard(app_with(phase))
    yard.run("parent")
    assert statuses(yard) == ["canceled", "canceled"]


def test_children_go_on_when_their_parent_runs_out_of_time_and_a_retry_collects_them(open_yard):
    yard = open_yard(app_with(lambda state, ctx: Finish(ctx.wait([weather(ctx, delay=90)])[0].status), timeout=60))
    parent = yard.start("parent")

    yard.advance(61)
    assert yard.manager.status(parent.id).error.code == "JOB_TIMEOUT"
    yard.advance(30)
    yard.manager.retry(parent.id)

    assert yard.finish(parent.id).output == "completed"
    assert statuses(yard) == ["completed", "completed"]


def test_descendants_stay_while_the_parent_is_unfinished_and_then_go_when_it_does(open_yard, server):
    yard = open_yard(question_timeout=100 * DAY)
    root = yard.start("node", {"children": [{"children": leaves(2)}], "ask": True})
    yard.advance(30 * DAY)
    assert statuses(yard) == ["waiting_input", *["completed"] * 3]

    yard.answer(root.id, "reply", text="yes")

    assert {expiry(server, job.id) for job in yard.manager.list().items} == {expiry(server, root.id)}
    assert keys_kept_for_ever(server) == []
    yard.advance(DAY - 600)
    assert len(statuses(yard)) == 4
    yard.advance(601)
    assert server.client.keys("workyard:job:*") == server.client.keys("workyard:index:*") == []


def test_retry_keeps_descendants_again_and_they_follow_the_parents_new_expiry(yard, server, ledger):
    root = yard.run("node", {"children": [{"children": leaves(2)}], "fail": True})
    family = [job.id for job in yard.manager.list().items]
    (after_failure,) = {expiry(server, job_id) for job_id in family}

    yard.manager.retry(root.id)
    assert {expiry(server, job_id) for job_id in family} == {None}
    ledger.open_gate("mended")
    assert yard.finish(root.id).output == [["leaf 0", "leaf 1"]]

    (after_success,) = {expiry(server, job_id) for job_id in family}
    assert after_success < after_failure
    assert keys_kept_for_ever(server) == []


def test_a_failed_child_and_one_that_ends_after_its_parent_keep_their_own_longer_time(open_yard, server):
    yard = open_yard(question_timeout=100 * DAY)
    root = yard.run("node", {"children": [{"fail": True}, {"ask": True}], "wait": False})
    failed, late = children(yard, root.id)

    yard.advance(2 * DAY)
    with pytest.raises(NotFound):
        yard.manager.status(root.id)
    assert yard.answer(late.id, "reply", text="yes").status == "completed"
    assert yard.manager.status(failed.id).status == "failed"
    assert keys_kept_for_ever(server) == []


def test_children_expire_even_if_no_worker_was_up_from_their_parents_end_until_it_expired(yard, server, monkeypatch):
    root = yard.start("node", {"children": [{"children": leaves(1)}, {"fail": True}], "ask": True})
    with monkeypatch.context() as stopped:
        stopped.setattr("workyard.orchestrator.maintenance.retention.follow_parents_batch", lambda store: False)
        yard.answer(root.id, "reply", text="yes")
    server.client.delete(*server.client.keys(f"workyard:job:{root.id}*"))  # as their TTL does

    yard.advance(8 * DAY)

    assert keys_kept_for_ever(server) == []


def test_the_limits_are_10_000_children_and_10_levels():
    settings = load_settings()
    assert (settings.max_children, settings.max_child_depth) == (10_000, 10)


def test_one_child_too_many_is_refused_by_name(open_yard):
    yard = open_yard(max_children=3)
    assert yard.run("node", {"children": leaves(3)}).status == "completed"

    result = yard.run("node", {"children": leaves(4)})

    assert result.error.code == "LIMIT_EXCEEDED"
    assert "3 children (WORKYARD_MAX_CHILDREN)" in result.error.message
    assert len(children(yard, result.id)) == 3


def test_one_level_too_deep_is_refused_by_name(open_yard):
    yard = open_yard(max_child_depth=2)
    two_deep = {"children": [{"children": leaves(1)}]}
    assert yard.run("node", two_deep).output == [["leaf 0"]]

    assert yard.run("node", {"children": [two_deep]}).output == [["LIMIT_EXCEEDED"]]
    assert "2 deep (WORKYARD_MAX_CHILD_DEPTH)" in yard.manager.list(status="failed").items[0].error.message


def test_a_full_queue_parks_the_parent_until_it_can_go_on(open_yard):
    yard = open_yard(max_unfinished_jobs=3)
    result = yard.run("node", {"children": leaves(4)})

    assert result.output == [f"leaf {n}" for n in range(4)]
    assert yard.manager.errors(result.id) == []
    assert "full" in [event.data.get("reason") for event in yard.manager.events(result.id)]


@pytest.mark.parametrize(
    ("kind", "given", "options", "cause"),
    [
        ("nothing", {}, {}, "known kinds are"),
        ("tool", {"tool": 5}, {}, "at 'tool'"),
        ("parent", {}, {"priority": "top"}, "priority must be"),
        ("parent", {}, {"labels": ["a"]}, "labels must map"),
    ],
)
def test_a_bad_start_raises_in_the_phase_which_can_catch_it_and_go_on(open_yard, kind, given, options, cause):
    def phase(state, ctx):
        with pytest.raises(InvalidInput, match=cause):
            ctx.start(kind, given, **options)
        ctx.wait([weather(ctx)])

    yard = open_yard(app_with(phase))
    yard.run("parent")
    assert statuses(yard) == ["completed", "completed"]


@pytest.mark.parametrize(
    "wrong", [weather, lambda ctx: [ctx.job_id], lambda ctx: [None], lambda ctx: [[weather(ctx)]], lambda ctx: ["x"]]
)
def test_waiting_for_anything_but_a_list_of_its_own_children_fails_the_job(open_yard, wrong):
    result = open_yard(app_with(lambda state, ctx: ctx.wait(wrong(ctx)))).run("parent")
    assert result.error.code == "NOT_A_CHILD"


def test_waiting_inside_a_hold_is_refused_and_frees_the_slot(open_yard):
    def phase(state, ctx):
        with ctx.hold("MonitorBox"):
            ctx.wait([weather(ctx)])

    yard = open_yard(app_with(phase))
    assert yard.run("parent").error.code == "LOCK_INSIDE_HOLD"
    assert yard.manager.tools().groups[0].holders == []
