import json
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from opentelemetry import trace
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.harness.api import serve
from tests.harness.ledger import until
from workyard import App, Context, Tracing
from workyard.testing import Yard

TRACE, CALLER = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


@pytest.fixture
def receiver():
    """OTLP over HTTP, read with the protocol's own classes."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["content-length"])))
            server.spans += [
                s for resource in request.resource_spans for scope in resource.scope_spans for s in scope.spans
            ]
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_): ...

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.spans, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.slow
def test_a_job_that_is_killed_parked_and_fanned_out_is_one_connected_trace(fleet, receiver, model_server):
    model_server.default = "Noted"
    yard = fleet("tests.apps.traced:app", trace_url="http://viewer/{trace_id}", **model_server.settings)
    yard.env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url, "NO_PROXY": "*"}
    worker, server = yard.worker(concurrency=2), serve(yard)
    headers = {"traceparent": f"00-{TRACE}-{CALLER}-01"}
    job = httpx.post(f"{server.url}/v1/jobs", json={"kind": "whole"}, headers=headers, trust_env=False).json()
    assert (job["trace_id"], job["trace_url"]) == (TRACE, f"http://viewer/{TRACE}")

    def names():
        return Counter(span.name.partition(" ")[0] if "chat" in span.name else span.name for span in receiver.spans)

    until(lambda: names()["run part.run"] == names()["start part"] == 2, "the children", 90)
    yard.ledger.open_gate("kill")
    yard.wait_for_status(job["id"], "waiting")
    yard.manager.send(job["id"], "go")
    assert yard.manager.result(job["id"]).status == "completed"
    until(lambda: names()["run whole.run"] == 2, "the runs that were not killed")

    once = ["start whole", "execute_tool look_up", "chat", "wait signal"]
    assert names() == dict.fromkeys(once, 1) | dict.fromkeys(["run whole.run", "start part", "run part.run"], 2)
    spans = {span.span_id.hex(): span for span in receiver.spans}
    assert {span.trace_id.hex() for span in spans.values()} == {TRACE}
    assert [span.name for span in spans.values() if span.parent_span_id.hex() not in spans] == ["start whole"]
    assert [span.status.message for span in spans.values() if span.status.code] == ["It is odd."]
    (chat,) = (span for span in spans.values() if span.name.startswith("chat"))
    assert {"gen_ai.provider.name", "gen_ai.usage.output_tokens"} <= {fact.key for fact in chat.attributes}
    assert "hunter2" not in str(receiver.spans)
    lines = [json.loads(line) for line in worker.log.read_text().splitlines()]
    assert {line["trace_id"] for line in lines if line["event"] in ("In a part", "Phase failed")} == {TRACE}


def test_a_job_joins_the_callers_own_span_and_shows_arguments_when_asked(monkeypatch):
    exported, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exported))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    app = App(builtins=[])
    app.use(Tracing())
    app.use(Tracing(content=True))

    @app.tool()
    async def double(number: int) -> int:
        with provider.get_tracer("theirs").start_as_current_span("query"):
            return 2 * number

    @app.function()
    async def twice(ctx: Context) -> int:
        return await ctx.aio.call(double, 2)

    app.on_end("completed", "twice", name="after")(lambda job: None)
    with Yard(app) as yard, provider.get_tracer("theirs").start_as_current_span("request"):
        job = yard.manager.start(twice)
        with trace.use_span(trace.INVALID_SPAN):
            yard.work()
    spans = {span.context.span_id: span for span in exported.get_finished_spans()}
    assert {span.name: spans[span.parent.span_id].name for span in spans.values() if span.parent} == {
        "start twice": "request",
        "run twice.run": "start twice",
        "run on-end-after.run": "start twice",
        "execute_tool double": "start twice",
        "query": "execute_tool double",
    }
    (call,) = (span for span in spans.values() if span.name == "execute_tool double")
    assert json.loads(call.attributes["gen_ai.tool.call.arguments"]) == {"number": 2}
    assert (spans[call.links[0].context.span_id].name, f"{call.context.trace_id:032x}") == (
        "run twice.run",
        job.trace_id,
    )


def test_it_is_off_unless_a_variable_asks_for_it(monkeypatch):
    assert App().middleware == []
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:1")
    assert [type(item) for item in App().middleware] == [Tracing]
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    assert App().middleware == []
