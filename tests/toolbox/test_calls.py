import asyncio
import hashlib
import signal
import socket
import threading

import httpx
import pytest
from pydantic import SecretStr

from tests.harness.ledger import until
from tests.toolbox.bench import Blank, raising
from workyard import InvalidInput, RedisUnavailable, ToolError, ToolRejected, TransientError


@pytest.mark.parametrize(
    ("tool", "args", "code", "cause"),
    [
        ("nope", {}, "UNKNOWN_TOOL", "The tools are: pay"),
        ("pay", {"tag": 1}, "INVALID_ARGUMENTS", "tag: Input should be a valid string"),
        ("pay", {"tags": "x"}, "INVALID_ARGUMENTS", "tags: Extra inputs"),
        ("pay", {"tag": object()}, "INVALID_ARGUMENTS", "is not JSON"),
        ("pay", {"tag": float("nan")}, "INVALID_ARGUMENTS", "tag: Input should be a valid string"),
        ("pay", {"tag": "\ud800"}, "INVALID_ARGUMENTS", "not"),
        ("pay", ["x"], "INVALID_ARGUMENTS", "must be an object"),
    ],
)
def test_a_bad_call_names_its_cause_and_takes_no_slot(bench, tool, args, code, cause):
    bench.add("pay", capacity=1)
    error = bench.error(bench.phase(lambda ctx: ctx.call_tool(tool, args)))
    assert error.code == code
    assert cause in error.message
    assert bench.ran == bench.leftovers() == []


def test_the_tool_kind_refuses_a_bad_call_before_it_is_queued(bench):
    bench.add("pay")
    with pytest.raises(InvalidInput, match=r"no tool 'pai'\. The tools are: pay"):
        bench.queue("pai")
    with pytest.raises(InvalidInput, match="at 'tag'"):
        bench.queue("pay", tag=1)
    assert bench.manager.list().items == []


def test_a_tool_job_is_titled_by_its_call(bench):
    bench.add("pay")
    jobs = [bench.queue("pay"), bench.queue("pay", tag="rent", key=None)]
    assert [bench.manager.status(job).title for job in jobs] == ["pay", "pay: rent, key=null"]


def test_a_mended_phase_can_give_other_arguments_on_retry(bench):
    bench.add("pay")
    tags = ["good", 1]
    job = bench.phase(lambda ctx: ctx.call_tool("pay", {"tag": tags.pop()}))
    bench.retry(job)
    assert bench.output(job) == "good"


@pytest.mark.parametrize("value", ["text", None, object()])
def test_a_result_that_breaks_its_type_fails_the_call_and_frees_the_slot(bench, value):
    @bench.app.tool(capacity=1)
    def count() -> int:
        return value

    assert bench.error(bench.call("count")).code == "INVALID_RESULT"
    assert bench.leftovers() == []


@pytest.mark.parametrize("idempotent", [False, True])
def test_a_call_whose_result_was_unusable_has_had_its_effect_so_a_retry_asks_first(bench, idempotent):
    results = [7, "no number"]

    @bench.app.tool(idempotent=idempotent)
    def pay() -> int:
        return results.pop()

    job = bench.call("pay")
    bench.retry(job)
    if not idempotent:
        assert (bench.question(job).type, results) == ("unknown_outcome", [7])
        bench.answer(job, "retry")
    assert bench.output(job) == 7


def test_a_fallback_that_fails_is_not_taken_for_the_network_fault_before_it(bench):
    bench.add("primary", raising(ConnectionError()), idempotent=True)
    bench.add("fallback", raising(ValueError("declined")))

    def fall_back(ctx):
        try:
            return ctx.call_tool("primary")
        except TransientError:
            return ctx.call_tool("fallback")

    job = bench.phase(fall_back)
    assert bench.status(job) == "failed"
    assert bench.error(job).code == "TOOL_FAILED"


def test_an_error_that_a_phase_caught_is_replayed_and_not_run_again(bench):
    bench.add("pay", raising(ValueError("declined")))

    def carry_on(ctx):
        with pytest.raises(ToolError) as caught:
            ctx.call_tool("pay")
        return [str(caught.value), ctx.ask("What now?")]

    job = bench.phase(carry_on)
    bench.answer(job, "reply", text="Nothing")
    assert bench.output(job) == ['Tool "pay" raised ValueError: declined', "Nothing"]
    assert bench.ran == ["pay"]


def test_a_handled_error_is_not_undone_by_a_later_one(bench):
    bench.add("card", raising(ValueError("declined")))
    bench.add("invoice", raising(TransientError("Busy.")))

    def fall_back(ctx):
        try:
            return ctx.call_tool("card")
        except ToolError:
            return ctx.call_tool("invoice")

    assert bench.finish(bench.phase(fall_back)).output == "invoice"
    assert bench.ran == ["card", "invoice", "invoice"]


def test_a_transient_error_reruns_the_call_with_its_approval_and_its_key(bench):
    keys, fail = [], raising(TransientError("Busy."), ValueError())
    bench.add("pay", lambda tag, ctx: keys.append(ctx.idempotency_key) or fail(tag, ctx), confirm=True, capacity=1)
    job = bench.call("pay")
    bench.answer(job, "approve")
    assert (bench.status(job), bench.leftovers()) == ("waiting", [])
    assert bench.finish(job).status == "failed"
    bench.retry(job)
    bench.answer(bench.call("pay"), "approve")
    assert keys[0] == keys[1] == keys[2] != keys[3]


def test_a_call_keeps_its_key_when_a_job_that_ran_out_of_time_is_retried(bench):
    keys = []

    def overrun_once(tag, ctx):
        keys.append(ctx.idempotency_key)
        if len(keys) == 1:
            bench.pass_time(61)

    @bench.app.workflow("slow", state=Blank).phase(timeout=60, on_timeout="partial")
    def only(state, ctx):
        ctx.call_tool("pay")

    bench.add("pay", overrun_once)
    bench._publish()
    job = bench.run("slow")
    assert job.status == "partial_success"
    bench.retry(job.id)
    assert bench.answer(job.id, "retry").status == "completed"
    assert keys[0] == keys[1]


def test_only_the_first_waiter_for_a_key_is_ever_scanned(bench):
    bench.add("pay", capacity=1, lock_key=lambda key: key, confirm=lambda key: key == "other")
    holder = bench.call("pay", key="other")
    for number in range(5):
        bench.call("pay", key="busy", tag=str(number))
    assert bench.server.client.zcard("workyard:toolbox:candidates:tool:pay") == 1
    bench.answer(holder, "reject")
    assert (bench.ran, bench.leftovers()) == (list("01234"), [])


def hang_up(tag, ctx):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        httpx.post(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0.05, trust_env=False)


@pytest.mark.parametrize("fault", [TimeoutError(), ConnectionResetError(), ConnectionRefusedError(), hang_up])
def test_a_lost_connection_leaves_the_outcome_to_a_person(bench, fault):
    bench.add("pay", fault if callable(fault) else raising(fault), capacity=1)
    job = bench.call("pay")
    assert (bench.question(job).type, bench.leftovers()) == ("unknown_outcome", [])
    assert bench.answer(job, "cancel").status == "canceled"
    bench.retry(job)
    assert (bench.question(job).type, bench.ran) == ("unknown_outcome", ["pay"])


def test_an_idempotent_call_runs_again_by_itself(bench):
    fail = raising(ConnectionResetError())
    bench.add("look", lambda tag, ctx: bench.lose_lease() if len(bench.ran) == 1 else fail(tag, ctx), idempotent=True)
    assert bench.finish(bench.call("look")).status == "completed"
    assert len(bench.ran) == 3


@pytest.mark.parametrize("ending", [SystemExit, KeyboardInterrupt])
def test_a_call_cut_off_by_the_end_of_its_process_has_an_unknown_outcome(bench, ending, monkeypatch):
    monkeypatch.setattr("workyard.toolbox.exits.shutdown_checks", [lambda: True])
    signalled = raising(ending()) if ending is SystemExit else lambda tag, ctx: signal.raise_signal(signal.SIGINT)
    bench.add("pay", signalled, capacity=1)
    job = bench.queue("pay")
    with pytest.raises(ending):
        bench.work()
    assert bench.leftovers() == []
    bench.lose_lease()
    bench.work()
    assert (bench.question(job).type, bench.ran) == ("unknown_outcome", ["pay"])


@pytest.mark.parametrize(("heeds", "after_retry"), [(True, "waiting_confirm"), (False, "completed")])
def test_a_canceled_call_counts_as_done_only_if_it_ignored_the_cancel(bench, heeds, after_retry):
    bench.add("pay", lambda tag, ctx: bench.manager.cancel(ctx.job_id) and ctx.sleep(60 * heeds))
    job = bench.call("pay")
    assert bench.status(job) == "canceled"
    bench.retry(job)
    assert (bench.status(job), bench.ran) == (after_retry, ["pay"])


def test_a_call_that_timed_out_keeps_its_slot_until_it_has_stopped(bench):
    stop = threading.Event()
    bench.add("arm", lambda tag, ctx: stop.wait(60), capacity=1, timeout=0.05)
    job = bench.call("arm")
    assert "ran past 0.05 s" in bench.question(job).prompt
    assert bench.holders("arm") == [(job, "running")]
    stop.set()
    until(lambda: not bench.leftovers())


def test_a_coroutine_is_canceled_at_its_timeout(bench):
    ended = []

    @bench.app.tool(capacity=1, timeout=0.05, idempotent=True)
    async def slow() -> None:
        try:
            await asyncio.sleep(60)
        finally:
            ended.append(asyncio.get_running_loop())

    job = bench.call("slow")
    until(lambda: not bench.leftovers())
    bench.advance(2)
    until(lambda: not bench.leftovers())
    assert [record.error_code for record in bench.manager.errors(job)] == ["TOOL_TIMEOUT"] * 2
    assert ended[0] is ended[1]


def test_scripts_whose_replies_were_lost_change_nothing_the_second_time(bench, monkeypatch):
    evaluate, lost = bench._store.run, set()

    def lose_each_reply_once(script, **arguments):
        reply = evaluate(script, **arguments)
        if script.startswith("locks/") and arguments["sequence"] not in lost:
            lost.add(arguments["sequence"])
            raise RedisUnavailable("Lost.")
        return reply

    bench.app.group("desk")
    bench.add("pay", group="desk", rate="2/h")

    def pay_twice(ctx):
        with ctx.hold("desk"):
            ctx.call_tool("pay")
        ctx.call_tool("pay")

    monkeypatch.setattr(bench._store, "run", lose_each_reply_once)
    job = bench.phase(pay_twice)
    assert (bench.status(job), len(bench.ran), bench.leftovers()) == ("completed", 2, [])
    assert len(bench.events(job, "tool.started")) == len(bench.events(job, "tool.finished")) == 2


def test_equal_arguments_share_a_cached_result_until_it_expires(bench):
    bench.add("look", cache_ttl=60, capacity=1)
    first, second = bench.call("look"), bench.call("look", key=None, tag="look")
    assert bench.output(first) == bench.output(second) == bench.output(bench.call("look"))
    assert bench.events(second, "tool.finished")[0]["cached"] is True
    key = "workyard:cache:" + hashlib.sha256(b'look|{"key":null,"tag":"look"}').hexdigest()
    assert 0 < bench.server.client.ttl(key) <= 60
    bench.call("look", tag="other")
    assert bench.ran == ["look", "other"]


def test_nothing_is_cached_unasked_or_after_an_error(bench):
    bench.add("clock", idempotent=True)
    bench.add("look", raising(ValueError()), cache_ttl=60)
    for tool in ["clock", "look"] * 2:
        bench.call(tool)
    assert len(bench.ran) == 4


def test_a_cached_result_still_needs_its_approval(bench):
    bench.add("secret", cache_ttl=60, confirm=True, capacity=1)
    for _ in range(2):
        assert bench.answer(bench.call("secret"), "approve").status == "completed"
    assert (bench.ran, bench.leftovers()) == (["secret"], [])


def test_different_secrets_do_not_share_a_cached_result(bench):
    @bench.app.tool(cache_ttl=60)
    def whoami(token: SecretStr) -> str:
        return token.get_secret_value()

    assert [bench.output(bench.call("whoami", token=token)) for token in "ab"] == ["a", "b"]


def test_a_rate_is_waited_out_in_order_with_no_slot(bench):
    bench.add("api", rate="2/h", capacity=1)
    jobs = [bench.call("api", tag=str(n)) for n in range(5)]
    assert (bench.status(jobs[2]), bench.ran, bench.leftovers()) == ("waiting", ["0", "1"], [])
    bench.advance(3000)
    assert len(bench.ran) == 2
    bench.advance(601)
    assert sorted(bench.ran) == ["0", "1", "2", "3"]
    assert bench.finish(jobs[4]).output == "4"


def test_calls_that_bunch_up_behind_an_outage_still_keep_to_the_rate(bench):
    bench.add("api", rate="1/h", capacity=1)
    for _ in range(4):
        bench.call("api")
    bench.advance(10 * 3600)
    assert (len(bench.ran), bench.leftovers()) == (2, [])
    bench.advance(3601)
    assert len(bench.ran) == 3


def test_a_timer_that_rang_late_does_not_cost_the_next_call_its_turn(bench):
    bench.add("api", rate="1/h")
    for tag in "abc":
        bench.call("api", tag=tag)
    client, starts = bench.server.client, "workyard:toolbox:rate:api:starts"
    ((_, booked),) = client.zrange("workyard:steps:timers", 0, 0, withscores=True)
    client.zadd(starts, {client.zrange(starts, 0, 0)[0]: booked - 3600_000 + 300})  # as if `a` had begun 0.3 s late
    seconds, microseconds = client.time()
    bench.advance(booked / 1000 - seconds - microseconds / 1e6 + 0.001)
    assert bench.ran == ["a", "b"]
    assert client.zrange(starts, -1, -1, withscores=True)[0][1] >= booked + 300


def test_canceled_jobs_do_not_use_up_a_rate(bench):
    bench.add("api", rate="1/h")
    for job in [bench.call("api") for _ in range(5)]:
        bench.manager.cancel(job)
    job = bench.call("api")
    bench.advance(3601)
    assert bench.status(job) == "completed"


def test_a_rejection_can_be_caught_with_its_reason(bench):
    bench.add("pay", confirm=True, on_reject="raise", capacity=1)

    def explain(ctx):
        with pytest.raises(ToolRejected) as caught:
            ctx.call_tool("pay")
        return str(caught.value)

    rejected, expired = bench.phase(explain), bench.phase(explain)
    bench.answer(rejected, "reject", text="Too much")
    bench.advance(15 * 60 + 1)
    assert bench.output(rejected) == "The call to pay was rejected: Too much"
    assert bench.output(expired) == "The call to pay was not approved in time."
    assert bench.ran == bench.leftovers() == []


def test_an_async_tool_awaits_its_sleep_which_stalls_no_other_and_ends_on_a_cancel(bench):
    @bench.app.tool(capacity=1, timeout=60)
    async def nap(ctx) -> None:
        asyncio.get_running_loop().call_soon(bench.manager.cancel, ctx.job_id)
        await ctx.sleep(120)
        bench.ran.append(ctx.canceled)

    assert bench.status(bench.call("nap")) == "canceled"
    assert bench.ran == [True]
    assert bench.leftovers() == []


def test_a_plain_tool_sleeps_under_an_async_phase_too(bench):
    bench.add("nap", lambda tag, ctx: bench.ran.append(ctx.sleep(0.01)))

    @bench.app.workflow("later", state=Blank).phase
    async def only(state, ctx):
        ctx.call_tool("nap")

    bench.call("nap")  # publishes the catalog
    assert bench.run("later").status == "completed"
    assert bench.ran == ["nap", None] * 2
