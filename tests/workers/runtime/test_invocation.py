"""What a phase's function can do without harming its worker or the next job."""

import asyncio
import contextvars
import decimal
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext

import pytest
import structlog

from workyard.schemas.steps import Parked
from workyard.toolbox import execution
from workyard.toolbox.execution import caller, off_loop
from workyard.toolbox.exits import Exited
from workyard.workers.runtime.invocation import Invoker

tenant = contextvars.ContextVar("tenant", default=None)


def invoke(function, around=None):
    with closing(Invoker()) as invoker:
        return invoker.invoke(function, around or nullcontext())


def call_tool(function, timeout=None):
    return off_loop(lambda: execution.run(function, timeout, nullcontext()).stopped.result())


def as_async(function):
    async def wrapper():
        await asyncio.sleep(0)
        return function()

    return wrapper


either_kind = pytest.mark.parametrize("kind", [lambda function: function, as_async], ids=["sync", "async"])


@either_kind
def test_a_step_sees_its_bindings_and_middleware_but_nothing_of_the_step_before(kind):
    @contextmanager
    def middleware():
        tenant.set(f"{tenant.get()} wrapped")
        yield

    def phase():
        seen = tenant.get(), structlog.contextvars.get_contextvars(), decimal.getcontext().prec
        tenant.set("leaked")
        structlog.contextvars.bind_contextvars(leaked=True)
        decimal.getcontext().prec = 2
        return seen

    with decimal.localcontext(prec=50):  # as an app may set it when it is imported
        for job in "ab":
            with structlog.contextvars.bound_contextvars(job=job):
                assert invoke(kind(phase), middleware()) == ("None wrapped", {"job": job}, 50)


@pytest.mark.parametrize("timeout", [None, 20])
def test_async_phases_and_async_tools_share_one_loop(timeout):
    tool = as_async(asyncio.get_running_loop)
    phase_loop, tool_loop = invoke(as_async(lambda: (asyncio.get_running_loop(), call_tool(tool, timeout))))
    assert phase_loop is tool_loop is call_tool(tool)


def test_blocking_calls_in_a_gather_overlap_and_each_knows_its_task():
    meeting = threading.Barrier(3, timeout=20)

    async def branch(name):
        tenant.set(name)
        return off_loop(lambda: (meeting.wait(), tenant.get(), caller())[1:]) == (name, asyncio.current_task())

    async def phase():
        return await asyncio.gather(*map(branch, "abc"))

    assert invoke(phase) == [True] * 3


def test_a_blocking_call_runs_on_the_steps_own_thread_and_sees_the_error_being_handled():
    async def phase():
        try:
            raise KeyError
        except KeyError:
            return off_loop(lambda: (threading.current_thread(), type(sys.exception())))

    assert invoke(phase) == (threading.current_thread(), KeyError)


def test_when_a_phase_parks_its_other_tasks_are_canceled_and_their_calls_waited_for():
    seen, calling, canceled = [], threading.Barrier(3, timeout=20), threading.Event()

    def call():
        calling.wait()
        canceled.wait(20)
        threading.Event().wait(0.05)  # long enough for a step that did not wait to have ended
        seen.append("call ended")

    def park():
        calling.wait()
        raise Parked

    async def sleeper():
        try:
            await asyncio.sleep(60)
        finally:
            canceled.set()

    async def in_task(function):
        off_loop(function)
        seen.append("ran on")

    async def phase():
        await asyncio.gather(sleeper(), in_task(call), asyncio.to_thread(off_loop, call), in_task(park))

    with pytest.raises(Parked):
        invoke(phase)
    assert (canceled.is_set(), seen) == (True, ["call ended"] * 2)


def test_a_task_that_a_library_or_a_tool_starts_for_itself_outlives_the_step():
    connect = eval(compile("lambda: [asyncio.create_task(asyncio.sleep(60))][0]", "/site-packages/db.py", "eval"))

    def start():
        return asyncio.create_task(asyncio.sleep(60))

    tasks = invoke(as_async(lambda: [connect(), call_tool(as_async(lambda: [start()]))[0], start()]))

    assert [task.done() for task in tasks] == [False, False, True]
    for task in tasks:
        task.get_loop().call_soon_threadsafe(task.cancel)


def test_a_phase_that_blocks_the_loop_does_not_keep_another_from_starting(monkeypatch):
    blocking, other_ran = threading.Event(), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        blocker = pool.submit(invoke, as_async(lambda: (blocking.set(), other_ran.wait(20))[1]))
        assert blocking.wait(20)
        monkeypatch.setattr("workyard.workers.runtime.invocation.LOOP_PATIENCE", 0.05)
        invoke(as_async(other_ran.set))
        assert blocker.result()


@either_kind
@pytest.mark.parametrize("run", [invoke, call_tool])
@pytest.mark.parametrize("ending", [SystemExit, KeyboardInterrupt, asyncio.CancelledError, GeneratorExit])
def test_an_exit_that_user_code_raises_is_an_ordinary_error(kind, run, ending):
    def function():
        raise ending("why")

    with pytest.raises(Exited, match=f"^{ending.__name__}: why$"):
        run(kind(function))


def test_an_exit_in_a_task_leaves_the_loop_running():
    async def phase():
        await asyncio.gather(as_async(lambda: sys.exit("why"))())

    with pytest.raises(Exited, match="why"):
        invoke(phase)
    assert invoke(as_async(lambda: 1)) == 1


def test_a_real_ctrl_c_is_not_taken_for_the_phases_own_error():
    with pytest.raises(KeyboardInterrupt):
        invoke(lambda: signal.raise_signal(signal.SIGINT))
