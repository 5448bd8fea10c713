"""OpenTelemetry, as middleware. Nothing of it is imported unless it is switched on.

A job's start is one span, which its `traceparent` header names. Every run of a step, wait, call and child is a child of
that span, with a link to the step that it was in. Were they children of the step, they would be left without a parent
whenever its worker is killed, since a span is exported only when it ends.
"""

import logging
import os
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib.util import find_spec
from typing import Any

from workyard.schemas.errors import ConfigurationError
from workyard.schemas.middleware import Middleware, ModelCall
from workyard.schemas.values import lenient_json, shorten

SWITCHES = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_TRACES_EXPORTER")
CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
MOST_CONTENT = 32_000
FLUSH_GAP = 0.1
PROVIDERS = {"google_genai": "gcp.gemini", "google_vertexai": "gcp.vertex_ai", "bedrock": "aws.bedrock"}


class Tracing(Middleware):
    """Traces through the process's own tracer provider. The `OTEL_*` variables add it by themselves.

    With `content`, spans also have tools' arguments and models' messages.
    """

    def __init__(self, *, content: bool | None = None) -> None:
        if not _installed("opentelemetry.trace"):
            raise ConfigurationError('Tracing needs OpenTelemetry. Install "workyard[otel]".', code="MISSING_EXTRA")
        asked = os.environ.get(CONTENT, "").lower() in ("true", "span_only", "span_and_event")
        self._content = asked if content is None else content

    def around_start(self, request: Any) -> Iterator[None]:
        from opentelemetry import trace

        # A child has its parent's header already, and a script may have been given a trace in its environment.
        alone = not trace.get_current_span().get_span_context().is_valid
        parent = request.headers or ({"traceparent": os.environ.get("TRACEPARENT", "")} if alone else {})
        with _span(f"start {request.kind}", "PRODUCER", parent, {"workyard.kind": request.kind}, current=False) as span:
            _propagator().inject(request.headers, trace.set_span_in_context(span))
            yield
        _flush_soon()

    def around_step(self, ctx: Any) -> Iterator[None]:
        job = {"workyard.job.id": ctx.job_id, "workyard.kind": ctx.kind}
        if wait := ctx._step.record.get("last_wait"):  # noqa: SLF001
            began, ended = (1_000_000 * wait[name] for name in ("since", "until"))
            _tracer().start_span(f"wait {wait['reason']}", _context(ctx.headers), attributes=job, start_time=began).end(
                ended
            )
        step = {"workyard.phase": ctx.phase, "workyard.step": ctx.step, "workyard.attempt": ctx.attempt}
        try:
            with _span(f"run {ctx.kind}.{ctx.phase}", "CONSUMER", ctx.headers, job | step):
                yield
        finally:
            _flush_soon()

    def around_call(self, ctx: Any, tool: str, args: dict[str, Any]) -> Iterator[None]:
        facts = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": tool,
            "gen_ai.tool.call.id": ctx.idempotency_key,
            "workyard.job.id": ctx.job_id,
            **({"workyard.slots": ctx.slots, "workyard.host": ctx.host} if ctx.slots else {}),
            **({"gen_ai.tool.call.arguments": _text(args)} if self._content else {}),
        }
        with _span(f"execute_tool {tool}", "INTERNAL", ctx.headers, facts):
            yield
        _flush_soon()

    def around_model(self, call: ModelCall) -> Iterator[None]:
        provider, _, model = call.model.partition(":")
        facts = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": PROVIDERS.get(provider, provider),
            "gen_ai.request.model": model,
            "workyard.job.id": call.job_id,
            **({"gen_ai.input.messages": _text(list(map(_message, call.messages)))} if self._content else {}),
        }
        with _span(f"chat {model}", "CLIENT", call.headers, facts) as span:
            yield
            for name, count in (call.reply.usage_metadata or {}).items():
                if name in ("input_tokens", "output_tokens"):
                    span.set_attribute(f"gen_ai.usage.{name}", count)
            if reason := call.reply.response_metadata.get("finish_reason"):
                span.set_attribute("gen_ai.response.finish_reasons", [reason])
            if self._content:
                span.set_attribute("gen_ai.output.messages", _text([_message(call.reply) | {"finish_reason": reason}]))
        _flush_soon()


def with_tracing(middleware: Iterable[Middleware]) -> list[Middleware]:
    """With one `Tracing` at most: the last that is given, or else one that the environment asks for."""
    listed = [*([Tracing()] if _is_asked_for() and _installed("opentelemetry.sdk") else []), *middleware]
    surplus = [item for item in listed if isinstance(item, Tracing)][:-1]
    return [item for item in listed if not any(item is other for other in surplus)]


def take_over_the_process() -> None:
    """For a worker, so that the spans of the app's own code are exported too."""
    if not _is_asked_for():
        return
    if not _installed("opentelemetry.sdk"):
        logging.getLogger("workyard").warning('Jobs are not traced, though OTEL_* is set. Install "workyard[otel]".')
        return
    from opentelemetry import trace

    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        trace.set_tracer_provider(_own_provider())


@contextmanager
def continuing(headers: Mapping[str, str]) -> Iterator[None]:
    """Make a request's `traceparent` the current span, unless something else already traces the request."""
    from opentelemetry import context, trace

    traced = trace.get_current_span().get_span_context().is_valid
    token = context.attach(context.get_current() if traced else _context(headers))
    try:
        yield
    finally:
        context.detach(token)


def flush() -> None:
    """For a process that ends without running `atexit`, as a worker's children do."""
    if _flusher.cache_info().currsize:
        getattr(_provider(), "force_flush", lambda: None)()


def _is_asked_for() -> bool:
    off = os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true" or os.environ.get("OTEL_TRACES_EXPORTER") == "none"
    return not off and any(map(os.environ.get, SWITCHES))


def _installed(module: str) -> bool:
    return bool(find_spec("opentelemetry") and find_spec(module))


def _provider() -> Any:
    """The process's own if it has one. It may yet set one, so a library must not take that place."""
    from opentelemetry import trace

    theirs = trace.get_tracer_provider()
    unset = isinstance(theirs, trace.ProxyTracerProvider)
    return _own_provider() if unset and _is_asked_for() and _installed("opentelemetry.sdk") else theirs


@cache
def _own_provider() -> Any:
    from importlib.metadata import entry_points

    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    named = not str(Resource.create().attributes["service.name"]).startswith("unknown_service")
    provider = TracerProvider(resource=Resource.create({} if named else {"service.name": "workyard"}))
    protocol = os.environ.get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL")
    for name in (os.environ.get("OTEL_TRACES_EXPORTER") or "otlp").replace(" ", "").split(","):
        exporter = f"otlp_proto_{'grpc' if protocol == 'grpc' else 'http'}" if name == "otlp" else name
        if found := entry_points(group="opentelemetry_traces_exporter", name=exporter):
            provider.add_span_processor(BatchSpanProcessor(next(iter(found)).load()()))
        else:
            logging.getLogger("workyard").warning('The trace exporter "%s" is not installed.', exporter)
    return provider


def _tracer() -> Any:
    return _provider().get_tracer("workyard")


@cache
def _propagator() -> Any:
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    return TraceContextTextMapPropagator()


def _context(headers: Mapping[str, str]) -> Any:
    from opentelemetry import context

    return _propagator().extract(headers, context.get_current())


@contextmanager
def _span(
    name: str, kind: str, headers: Mapping[str, str], facts: dict[str, Any], *, current: bool = True
) -> Iterator[Any]:
    from opentelemetry import trace

    parent, inside = _context(headers), trace.get_current_span().get_span_context()
    elsewhere = inside.is_valid and inside != trace.get_current_span(parent).get_span_context()
    span = _tracer().start_span(name, parent, trace.SpanKind[kind], facts, [trace.Link(inside)] if elsewhere else [])
    with ExitStack() as stack:
        stack.callback(span.end)
        if current:
            stack.enter_context(trace.use_span(span, record_exception=False, set_status_on_exception=False))
        try:
            yield span
        except Exception as error:  # a wait unwinds with a BaseException, and is no error
            span.set_status(trace.StatusCode.ERROR, shorten(str(error), 500))
            span.set_attribute("error.type", str(getattr(error, "code", None) or type(error).__name__))
            raise


def _flush_soon() -> None:
    """The SDK would hold spans for 5 s, and lose them if the process were killed meanwhile."""
    _flusher(os.getpid()).set()


@cache
def _flusher(pid: int) -> threading.Event:
    wanted = threading.Event()

    def run() -> None:
        while wanted.wait():
            wanted.clear()
            flush()
            time.sleep(FLUSH_GAP)

    threading.Thread(target=run, name="workyard-spans", daemon=True).start()
    return wanted


def _text(value: Any) -> str:
    return shorten(lenient_json(value), MOST_CONTENT)


def _message(message: Any) -> dict[str, Any]:
    role = {"human": "user", "ai": "assistant"}.get(message.type, message.type)
    if role == "tool":
        return {
            "role": role,
            "parts": [{"type": "tool_call_response", "id": message.tool_call_id, "response": message.text}],
        }
    calls = [
        {"type": "tool_call", "id": call["id"], "name": call["name"], "arguments": call["args"]}
        for call in getattr(message, "tool_calls", ())
    ]
    return {"role": role, "parts": [*([{"type": "text", "content": message.text}] if message.text else []), *calls]}
