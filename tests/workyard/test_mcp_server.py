"""The official MCP client, against real workers."""

import asyncio
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from tests.harness.api import Api, serve
from tests.harness.fleet import WORKYARD
from workyard import App, Context

APP = "tests.apps.waiting:app"


@asynccontextmanager
async def over_http(url, token=None, **options):
    async with (
        httpx2.AsyncClient(headers={"authorization": f"Bearer {token}"} if token else {}, trust_env=False) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http), **options) as client,
    ):
        yield client


@pytest.mark.slow
@pytest.mark.parametrize("transport", ["http", "http with a handshake", "stdio", "stdio alone"])
def test_a_client_drives_a_job_from_start_to_result(fleet, ledger, tmp_path, transport):
    yard = fleet(APP)
    env = yard.env if transport != "stdio alone" else {k: v for k, v in yard.env.items() if k != "WORKYARD_REDIS_URL"}
    if transport != "stdio alone":
        yard.worker()

    async def drive(log):
        heard = []

        async def hear(progress, total, message):
            heard.append(message)
            if "1 of 3 pages" in message:
                ledger.open_gate("count")

        command = StdioServerParameters(command=WORKYARD[0], args=[*WORKYARD[1:], "mcp"], env=env, cwd=tmp_path)
        options = {"mode": "legacy"} if "handshake" in transport else {}
        async with over_http(url, **options) if url else Client(stdio_client(command, log)) as client:
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            assert (tools["run_count"].description, "answer" in tools) == ("Count, and wait at the end.", False)
            result = await client.call_tool("run_count", {"to": 3}, progress_callback=hear)
            assert (result.structured_content["output"], result.is_error) == (3, False)
            started = await client.call_tool("start", {"kind": "count", "input": {"to": 4}})
            job = {"job_id": started.structured_content["id"]}
            assert (await client.call_tool("result", job)).structured_content["output"] == 4
            assert (await client.call_tool("status", job)).structured_content["status"] == "completed"
            assert len((await client.call_tool("list", {"kind": "count"})).structured_content["items"]) == 2

    url = serve(yard).url if transport.startswith("http") else None
    with (tmp_path / "mcp.log").open("w") as log:
        asyncio.run(drive(log))


app = App(builtins=[])


@app.function
def asks(ctx: Context) -> str:
    return ctx.ask("Who?")


def call(api, name, arguments, token=None):
    async def once():
        async with over_http(api.url, token) as client:
            return await client.call_tool(name, arguments)

    result = asyncio.run(once())
    return result.structured_content or result.content[0].text.partition(":")[0]


def test_a_long_job_gives_its_id_and_bad_calls_give_their_cause(workyard):
    with Api(workyard(app, mcp_wait=0.1).manager) as api:
        job = call(api, "run_asks", {})
        assert job["status"] == "queued"
        assert call(api, "cancel", {"job_id": job["id"]})["status"] == "canceled"
        bad = [("run_asks", {"x": 1}), ("run_nothing", {}), ("status", {"job_id": "x"}), ("status", {}), ("drop", {})]
        codes = ["INVALID_INPUT", "UNKNOWN_KIND", "JOB_NOT_FOUND", "INVALID_INPUT", "UNKNOWN_TOOL"]
        assert [call(api, *asked) for asked in bad] == codes


@pytest.mark.parametrize("allowed", [False, True])
def test_a_client_answers_a_question_only_if_the_operator_allows_it(workyard, allowed):
    yard = workyard(app, mcp_answers=allowed)
    job = yard.start("asks")
    with Api(yard.manager) as api:
        question = call(api, "result", {"job_id": job.id})["question"]
        call(api, "answer", {"job_id": job.id, "question_id": question["id"], "choice": "reply", "text": "Me"})
    yard.work()
    assert yard.manager.status(job.id).status == ("completed" if allowed else "waiting_input")


def test_a_token_has_its_role_and_its_label_here_too(workyard):
    yard = workyard(app, mcp_answers=True)
    mine, viewer = (
        yard.manager.create_token("a", "producer", label="tenant:a"),
        yard.manager.create_token("v", "viewer"),
    )
    other = yard.start("asks")
    with Api(yard.manager) as api:
        assert api.post("/mcp", json={}).status_code == 401
        own = call(api, "start", {"kind": "asks"}, mine)
        assert [job["id"] for job in call(api, "list", {}, mine)["items"]] == [own["id"]]
        for name in ("status", "result", "cancel"):
            assert call(api, name, {"job_id": other.id}, mine) == "JOB_NOT_FOUND"
        answer = {"job_id": own["id"], "question_id": "q", "choice": "approve"}
        refused = [("answer", answer, mine), ("run_asks", {}, viewer), ("cancel", {"job_id": other.id}, viewer)]
        assert {call(api, *asked) for asked in refused} == {"FORBIDDEN"}
        call(api, "cancel", {"job_id": own["id"]}, mine)
    assert [(action.by, action.action) for action in yard.manager.audit_log()] == [("a", "cancel_job")]
