"""The eight rules of the ToolBox. The last test breaks the code in many ways, and expects a rule's test to fail."""

from contextlib import suppress
from pathlib import Path

import pytest

from tests.toolbox.bench import messages, raising
from workyard import Conflict, ToolContext, ToolError, TransientError
from workyard.orchestrator.execution.journal import Journal
from workyard.orchestrator.execution.step import Step
from workyard.store.store import Store
from workyard.toolbox.box import ToolBox
from workyard.toolbox.call import Call


def test_1_holders_never_outnumber_a_capacity(bench):
    bench.add("song", capacity=2, confirm=True)
    jobs = [bench.call("song") for _ in range(3)]
    assert [bench.status(job) for job in jobs] == ["waiting_confirm", "waiting_confirm", "waiting_lock"]


def test_1_a_slot_a_group_and_a_key_are_taken_all_or_none(bench):
    bench.app.group("gpu", slots=["a", "b"])
    bench.add("train", capacity=2, group="gpu", lock_key=lambda key: key, confirm=True)
    bench.add("render", group="gpu", confirm=True)
    bench.add("audit", lock_key=lambda key: key)
    first, same_key = bench.call("train", key="x"), bench.call("train", key="x")
    second, no_room = bench.call("render"), bench.call("train", key="y")
    assert [(holder.job_id, holder.slot) for holder in bench.use("gpu").holders] == [(first, "a"), (second, "b")]
    assert bench.status(same_key) == bench.status(no_room) == "waiting_lock"
    assert bench.output(bench.call("audit", key="y")) == "audit"


def test_2_a_freed_slot_goes_to_the_first_waiter_and_no_newcomer(bench):
    bench.app.group("screen")
    bench.add("gate", group="screen", confirm=True)
    bench.add("map", group="screen")
    bench.add("film", group="screen")
    holder = bench.call("gate")
    waiters = [bench.call(tool, tag=str(n)) for n, tool in enumerate(["map", "film", "film", "map"])]
    bench.manager.cancel(holder)
    assert bench.holders("screen") == [(waiters[0], "reserved")]
    assert bench.status(waiters[0]) == "running"
    bench.call("film", tag="newcomer")
    assert bench.ran == ["0", "1", "2", "3", "newcomer"]


def test_2_a_waiter_blocked_by_its_own_tool_or_key_blocks_nobody_else(bench):
    bench.app.group("gpu", capacity=4)
    bench.add("train", capacity=1, group="gpu", confirm=True)
    bench.add("render", group="gpu", lock_key=lambda key: key, confirm=lambda tag: tag == "slow")
    bench.call("train"), bench.call("render", key="x", tag="slow")
    blocked = [bench.call("train"), bench.call("render", key="x")]
    assert bench.output(bench.call("render", key="y")) == "render"
    assert {bench.status(job) for job in blocked} == {"waiting_lock"}


def test_3_a_parked_job_holds_no_process_and_no_message(bench):
    bench.add("gate", capacity=1, confirm=True)
    bench.add("paid", rate="1/h")
    bench.call("paid")
    jobs = [bench.queue("gate"), bench.queue("gate"), bench.queue("paid")]
    assert bench.work(steps=3) == 3
    assert [bench.status(job) for job in jobs] == ["waiting_confirm", "waiting_lock", "waiting"]
    bench.pass_time(60)
    assert messages(bench.server) == 0
    assert not [job for job in jobs if "token" in bench.manager._reader.record(job)]


def test_4_a_job_never_waits_for_one_lock_while_it_holds_another(bench):
    bench.app.group("browser")
    bench.app.group("printer")
    bench.add("print", group="printer", confirm=True)
    bench.call("print")

    def hold_and_print(ctx):
        with ctx.hold("browser"):
            ctx.call_tool("print")

    error = bench.error(bench.phase(hold_and_print))
    assert error
    assert error.code == "LOCK_INSIDE_HOLD"
    assert bench.holders("browser") == []


def test_4_a_job_has_one_call_and_one_question_at_a_time(bench):
    bench.add("gate", confirm=True)
    bench.add("free")

    def press_on(ctx):
        for tool in ("gate", "free"):
            with suppress(BaseException):
                ctx.call_tool(tool)

    job = bench.phase(press_on)
    assert bench.ran == []
    assert bench.question(job).tool == "gate"
    bench.answer(job, "approve")
    assert bench.ran == ["gate", "free"]


def test_5_a_reservation_lapses_and_its_job_keeps_its_place(bench):
    bench.add("gate", capacity=1, confirm=True)
    holder, slow, second, third = (bench.call("gate") for _ in range(4))
    bench.manager.cancel(holder)
    bench.pass_time(15)
    assert bench.holders("gate") == [(slow, "reserved")]
    bench.pass_time(16)
    assert bench.holders("gate") == [(second, "reserved")]
    bench.work()
    assert [waiter.job_id for waiter in bench.use("gate").waiters] == [slow, third]
    bench.manager.cancel(second)
    assert bench.holders("gate") == [(slow, "reserved")]


def test_5_a_running_slot_outlasts_a_cancel_until_its_function_stops(bench):
    seen = []

    def be_stopped(tag, ctx):
        if tag == "holder":
            waiter = bench.call("screen", tag="waiter")
            bench.answer(waiter, "stop_other")
            bench.pass_time(6)
            seen.extend([bench.status(ctx.job_id), bench.status(waiter), *bench.holders("screen")])

    bench.add("screen", be_stopped, capacity=1)
    holder = bench.call("screen", tag="holder")
    assert seen == ["canceled", "waiting_lock", (holder, "running")]
    assert bench.ran == ["holder", "waiter"]


def test_5_a_worker_that_outlives_its_lease_has_the_lower_fencing_token(bench):
    tokens = []

    def freeze(tag, ctx):
        tokens.append(ctx.fencing_token)
        if tag == "frozen":
            bench.call("arm", tag="next")
            bench.server.client.delete("workyard:toolbox:sequence")  # as if Redis had lost its latest writes
            bench.lose_lease()
            bench.work()

    bench.add("arm", freeze, capacity=1)
    frozen = bench.call("arm", tag="frozen")
    assert bench.ran == ["frozen", "next"]
    assert tokens[0] < tokens[1]
    assert bench.question(frozen).type == "unknown_outcome"


def test_5_every_ending_frees_a_slot_and_a_place_in_line(bench):
    bench.add("gate", raising(ValueError()), capacity=1, confirm=True)
    fails, rejected, expires, reserved, canceled, leaves = (bench.call("gate") for _ in range(6))
    bench.manager.cancel(canceled)
    bench.reply(leaves, "cancel")
    bench.answer(fails, "approve")
    bench.answer(rejected, "reject")
    bench.pass_time(15 * 60 + 1)
    assert bench.holders("gate") == [(reserved, "reserved")]
    bench.manager.cancel(reserved)
    assert bench.error(expires).code == "QUESTION_EXPIRED"
    assert bench.leftovers() == []


def test_6_a_replay_returns_what_was_recorded_after_a_park_a_retry_or_a_crash(bench):
    bench.add("pay")
    bench.add("gate", confirm=True)
    trouble = [TransientError("Later."), "crash", ValueError()]
    runs = []

    def pay_once(ctx):
        runs.append(str(len(runs)))
        paid = ctx.call_tool("pay", {"tag": f"pay {runs[-1]}"})
        try:
            gate = ctx.call_tool("gate", {"tag": f"gate {runs[-1]}"})
        except Exception:
            return "the parking was swallowed"
        if (fault := trouble and trouble.pop(0)) == "crash":
            bench.lose_lease()
        elif fault:
            raise fault
        return [paid, gate]

    job = bench.phase(pay_once)
    bench.answer(job, "approve")
    assert bench.finish(job).status == "failed"
    bench.retry(job)
    assert len(runs) == 5
    assert bench.output(job) == bench.ran == ["pay 0", "gate 0"]


def test_6_a_call_that_began_does_not_run_again_without_an_answer(bench):
    bench.add("pay", lambda tag, ctx: len(bench.ran) == 1 and bench.lose_lease())
    job = bench.call("pay")
    assert (bench.status(job), bench.ran) == ("waiting_confirm", ["pay"])
    assert bench.question(job).choices == ["retry", "cancel"]
    assert bench.answer(job, "retry").status == "completed"
    assert bench.ran == ["pay", "pay"]


def test_6_another_tool_at_a_position_fails_the_job(bench):
    bench.add("gate", capacity=1, confirm=True)
    bench.add("other")
    tools = ["other", "gate"]

    def waver(ctx):
        with suppress(ToolError):
            ctx.call_tool(tools.pop())

    job = bench.phase(waver)
    assert bench.answer(job, "approve").status == "failed"
    assert bench.error(job).code == "NONDETERMINISTIC_PHASE"
    assert bench.ran == bench.leftovers() == []


def test_7_an_answer_counts_once_and_for_its_own_question(bench):
    bench.add("pay", confirm=True)
    job = bench.phase(lambda ctx: [ctx.call_tool("pay", {"tag": tag}) for tag in ("small", "large")])
    first = bench.question(job).id
    bench.answer(job, "approve", by="ada")
    with pytest.raises(Conflict, match="is not open"):
        bench.manager.answer(job, first, "approve")
    # Two people who answer at once both pass the manager's own check.
    late = {"question_id": first, "choice": "approve", "answer": '{"choice":"approve"}'}
    assert bench._store.run("jobs/answer", job=job, **late).get("refused") == "closed"
    bench.work()
    assert (bench.ran, bench.question(job).args) == (["small"], {"tag": "large"})
    assert bench.events(job, "question.closed") == [
        {"question_id": first, "type": "confirm", "outcome": "answered", "choice": "approve", "by": "ada"}
    ]


def test_7_an_approval_covers_the_arguments_that_were_shown(bench):
    bench.add("pay", confirm=True)
    amounts = ["1000", "10"]
    job = bench.phase(lambda ctx: ctx.call_tool("pay", {"tag": amounts.pop()}))
    assert bench.question(job).args == {"tag": "10"}
    bench.answer(job, "approve")
    assert bench.ran == ["10"]


def test_8_what_a_tool_logs_is_in_the_events_while_it_runs(bench):
    seen = []

    def report(tag, ctx):
        ctx.log("Half way", percent=50)
        seen.extend(bench.events(ctx.job_id, "tool.log"))

    bench.add("copy", report)
    bench.call("copy")
    assert [(data["message"], data["percent"], data["tool"]) for data in seen] == [("Half way", 50, "copy")]


LUA = Path(__file__).parents[3] / "store/lua"


def lua(old, new):
    def mutate(monkeypatch):
        source = Store.source
        assert any(old in path.read_text() for path in LUA.glob("*/*.lua")), "the code to break has changed"
        monkeypatch.setattr(Store, "source", lambda store, script: source(store, script).replace(old, new))

    return mutate


def python(owner, name, replacement):
    return lambda monkeypatch: monkeypatch.setattr(owner, name, replacement)


def forgetting(field, next_entry=Journal.next):
    def without_field(journal, *call, **options):
        position, entry = next_entry(journal, *call, **options)
        return position, {name: value for name, value in entry.items() if name != field}

    return python(Journal, "next", without_field)


def any_tool(journal, *call, next_entry=Journal.next, **options):
    return next_entry(journal, "tool")


def do_nothing(*args, **fields):
    pass


BREAKAGES = [
    (
        test_1_holders_never_outnumber_a_capacity,
        lua("return lock.capacity - slots", "return 1 + lock.capacity - slots"),
    ),
    (test_1_a_slot_a_group_and_a_key_are_taken_all_or_none, lua("popped[2 * i - 1]", "'a'")),
    (test_1_a_slot_a_group_and_a_key_are_taken_all_or_none, lua("tonumber(request.key_capacity or 1)", "9")),
    (test_2_a_freed_slot_goes_to_the_first_waiter_and_no_newcomer, lua("< tonumber(waiters[", "> tonumber(waiters[")),
    (test_2_a_freed_slot_goes_to_the_first_waiter_and_no_newcomer, lua("      wake_for_lock(request)", "")),
    (
        test_2_a_waiter_blocked_by_its_own_tool_or_key_blocks_nobody_else,
        lua("join_wait_queue(request)\n  hand_over()", "join_wait_queue(request)"),
    ),
    (
        test_3_a_parked_job_holds_no_process_and_no_message,
        lua("set(job, {parked = reason, wake_at = wake_at})", "make_ready(job)"),
    ),
    (test_4_a_job_never_waits_for_one_lock_while_it_holds_another, python(ToolBox, "check_inside_hold", do_nothing)),
    (test_4_a_job_has_one_call_and_one_question_at_a_time, python(Step, "check_not_interrupted", do_nothing)),
    (test_5_a_reservation_lapses_and_its_job_keeps_its_place, lua("'reserved', now +", "'reserved', nil and")),
    (
        test_5_a_reservation_lapses_and_its_job_keeps_its_place,
        lua(
            "  join_wait_queue(request)\n  hand_over()",
            "request.place = next_in_sequence() join_wait_queue(request) hand_over()",
        ),
    ),
    (
        test_5_a_running_slot_outlasts_a_cancel_until_its_function_stops,
        lua("  if holder then\n    cancel(", "discard(victim) if holder then cancel("),
    ),
    (test_5_a_worker_that_outlives_its_lease_has_the_lower_fencing_token, lua("+ 1, now_us)", "+ 1, 0)")),
    (
        test_5_every_ending_frees_a_slot_and_a_place_in_line,
        lua("locks().let_go_of_all(job) end\n  job.cancel", "end job.cancel"),
    ),
    (test_6_a_replay_returns_what_was_recorded_after_a_park_a_retry_or_a_crash, forgetting("result")),
    (test_6_a_call_that_began_does_not_run_again_without_an_answer, forgetting("started")),
    (test_6_another_tool_at_a_position_fails_the_job, python(Journal, "next", any_tool)),
    (test_7_an_answer_counts_once_and_for_its_own_question, lua("asking.id ~= A.question_id", "false")),
    (
        test_7_an_approval_covers_the_arguments_that_were_shown,
        python(
            Call, "make", lambda call, make=Call.make, **how: call._entry.update(args=call._given) or make(call, **how)
        ),
    ),
    (test_8_what_a_tool_logs_is_in_the_events_while_it_runs, python(ToolContext, "log", do_nothing)),
]


@pytest.mark.parametrize(("rule", "breakage"), BREAKAGES, ids=[rule.__name__[5:] for rule, _ in BREAKAGES])
@pytest.mark.slow
def test_a_broken_rule_fails_its_test(bench, monkeypatch, rule, breakage):
    breakage(monkeypatch)
    with pytest.raises(AssertionError):
        rule(bench)
