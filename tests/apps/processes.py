"""Tools and phases that start processes, fork and exit."""

import asyncio
import functools
import multiprocessing
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor

import psutil
import redis.asyncio
from pydantic import BaseModel

from tests.harness.ledger import Ledger, until
from workyard import App, Finish, ToolContext
from workyard.toolbox import process_tags

if os.environ.get("TEST_WITHOUT_LIMITS"):  # as on macOS
    process_tags.uses_limit = lambda: False

app = App(builtins=["tool"])
app.group("gpu")


class State(BaseModel):
    how: str = ""
    where: str = ""


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def trainers():
    path = Ledger().folder / "trainers"
    return [int(pid) for pid in path.read_text().split()] if path.exists() else []


def start_trainers():
    """A child, a grandchild, and an orphan that has its own session, no environment and no fear of SIGTERM."""
    note, before = f">> {Ledger().folder}/trainers", len(trainers())
    child = subprocess.Popen(f"sleep 100 & echo $! $$ {note}; wait", shell=True)
    subprocess.run(f"trap '' TERM; sleep 100 & echo $! {note}", shell=True, start_new_session=True, env={})
    until(lambda: len(trainers()) == before + 3)
    Ledger().write("training")
    return child


def train(how: str, ctx: ToolContext) -> int:
    if how == "system":
        thread = threading.Thread(target=os.system, args=(f"sleep 100 & echo $! >> {Ledger().folder}/trainers",))
        thread.start()
        thread.join()
        Ledger().write("training")
        raise ValueError("Out of memory.")
    child = start_trainers()
    if how == "raise":
        raise ValueError("Out of memory.")
    if how == "heed":
        ctx.sleep(100)
    return child.wait() if how == "wait" else 0


app.tool(group="gpu")(train)
app.tool(name="train_briefly", group="gpu", timeout=1)(train)


@app.tool(group="gpu", timeout=1)
async def train_async(how: str) -> int:
    await asyncio.to_thread(start_trainers)
    await asyncio.sleep(100)
    return 0


@app.tool(group="gpu")
def survivors() -> list[int]:
    return [pid for pid in trainers() if is_running(pid)]


@functools.cache
def echo_server():
    return subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)


@app.tool(group="gpu")
def echo(text: str) -> str:
    echo_server().stdin.write(f"{text}\n".encode())
    return str(int(echo_server().stdout.readline()))


@app.workflow("fit", state=State).phase(timeout=1.5)
def fit(state, ctx):
    ctx.call_tool("train", {"how": "wait"})


class Unprintable(Exception):
    def __str__(self):
        return self.missing


def misbehave(how):
    Ledger().write("ran", how=how)
    if how.startswith("fork"):
        if pid := os.fork():
            return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        if how == "fork, return":
            return -1
        raise SystemExit(7) if how == "fork, exit" else ValueError("in the fork")
    if how == "exit":
        sys.exit("no config file")
    raise {"interrupt": KeyboardInterrupt, "cancel": asyncio.CancelledError, "unprintable": Unprintable}[how]("why")


@app.tool()
def odd_tool(how: str) -> int:
    return misbehave(how)


@app.tool()
async def odd_async_tool(how: str) -> int:
    return misbehave(how)


@app.workflow("odd", state=State).phase
def odd(state, ctx):
    return Finish(output=ctx.call_tool(state.where, {"how": state.how}) if state.where else misbehave(state.how))


@app.workflow("odd_async", state=State).phase
async def odd_async(state, ctx):
    return Finish(output=misbehave(state.how))


@functools.cache
def lasting_pool():
    return ProcessPoolExecutor(1, multiprocessing.get_context("fork"))


@app.workflow("pools", state=State).phase
def pools(state, ctx):
    context = multiprocessing.get_context(state.how)
    with context.Pool(1) as pool, ProcessPoolExecutor(1, context) as executor:
        values = [*pool.map(abs, [-1]), *executor.map(abs, [-2])]
    Ledger().write("pool", member=lasting_pool().submit(os.getpid).result())
    return Finish(output=values)


@app.workflow("terminates", state=State).phase
def terminates(state, ctx):
    statuses = []
    for _ in range(20):
        process = multiprocessing.get_context("fork").Process(target=time.sleep, args=(1,))
        process.start()
        process.terminate()
        process.join()
        statuses.append(process.exitcode)
    return Finish(output=statuses)


@functools.cache
def client():
    return redis.asyncio.from_url(os.environ["WORKYARD_REDIS_URL"])


@app.tool()
async def ping() -> bool:
    return await client().ping()


@app.workflow("pings", state=State).phase
async def pings(state, ctx):
    return Finish(output=[await client().ping(), ctx.call_tool("ping")])


@app.workflow("nap", state=State).phase
def nap(state, ctx):
    Ledger().write("napping")
    if len(Ledger().read("napping")) == 1:
        time.sleep(100)
