"""`Model`: plain and structured replies, each one journalled, counted and held to the job's budget."""

import base64
import hashlib
import json
import re
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeVar

from pydantic import BaseModel, ValidationError

from workyard.orchestrator.definitions.models import Tokens
from workyard.orchestrator.execution.step import Step
from workyard.orchestrator.llm.endpoint import SAFE_LIMIT, Endpoint, Request, endpoint_for, importing
from workyard.orchestrator.llm.faults import unfinished
from workyard.orchestrator.llm.meter import SHORTEST_REPLY, Meter
from workyard.orchestrator.llm.prompts import cut, estimate_tokens, find_json, tagged, without_thinking
from workyard.orchestrator.llm.replay import Replay
from workyard.orchestrator.llm.streaming import OnText, Visible
from workyard.orchestrator.llm.thinking import FOLLOWED
from workyard.schemas.errors import (
    FatalError,
    InvalidInput,
    PhaseError,
    RecoverableError,
    TransientError,
    describe_faults,
)
from workyard.schemas.jobs import Usage
from workyard.schemas.middleware import Middleware, ModelCall, wrapped
from workyard.schemas.settings import Settings
from workyard.schemas.values import dump, lenient_json, shorten
from workyard.toolbox import fibers
from workyard.toolbox.event_loop import off_loop

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage, BaseMessage

NO_MODEL = 'No model is set. Set WORKYARD_MODEL on the workers to provider:name, such as "openai:gpt-5-mini".'
SHOWN_IN_EVENTS = 2000
IMAGE_TYPES = {rb"\x89PNG": "png", rb"\xff\xd8\xff": "jpeg", rb"GIF8": "gif", rb"RIFF....WEBP": "webp"}

Schema = TypeVar("Schema", bound=BaseModel)


def seed_for(job_id: str) -> int:
    return int(hashlib.sha256(job_id.encode()).hexdigest(), 16) % 2**31


class Model:
    """A language model. In a phase it is `ctx.model`, and a phase that runs again gets the same replies again."""

    def __init__(
        self,
        source: Step | Settings,
        name: str | None = None,
        middleware: Sequence[Middleware] = (),
        meter: Meter | None = None,
    ) -> None:
        self._meter = meter
        step = self._step = source if isinstance(source, Step) else None
        self._middleware = middleware
        self._settings = source.settings if isinstance(source, Step) else source
        self._name = name or self._settings.model
        self._replay = step and Replay(step)
        self._rollbacks = step.count("rollbacks") if step else 0
        self._seed = seed_for(step.job_id if step else "")
        usage = Usage.model_validate(step.record.get("usage", {}) if step else {})
        self._spent = usage.input_tokens + usage.output_tokens
        self._calls = usage.model_calls
        self._max_tokens: int | None = None
        self._max_calls: int | None = None

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        """For use outside any job, where nothing is recorded or retried."""
        return cls(settings)

    @property
    def available(self) -> bool:
        """Whether a model is set. Without one, a call raises `FatalError` with the code `MODEL_NOT_SET`."""
        return self._name is not None

    @property
    def tokens_left(self) -> int | None:
        """What is left of the `max_tokens` given to `limit`."""
        return None if self._max_tokens is None else self._max_tokens - self._spent

    def limit(self, *, max_tokens: int | None = None, max_calls: int | None = None) -> None:
        """Refuse a call of this step that would take the whole job past these."""
        self._max_tokens, self._max_calls = max_tokens, max_calls

    def complete(
        self, prompt: str, *, system: str | None = None, images: Iterable[bytes] = (), stream: bool = False
    ) -> str:
        """The reply as text. `images` are the bytes of PNG, JPEG, GIF or WebP files. `stream` is as `ctx.stream`."""
        return without_thinking(self.chat(Request(_opening(prompt, system, images)), stream=stream).text)

    def structured(
        self,
        schema: type[Schema],
        prompt: str,
        *,
        system: str | None = None,
        images: Iterable[bytes] = (),
        check: Callable[[Schema], object] | None = None,
    ) -> Schema:
        """The reply as `schema`. `check` may refuse it too, by raising ValueError.

        A malformed reply is sent back once with the reason. A second one raises `RecoverableError`.
        """
        shape = schema.model_json_schema()
        demand = f"Reply with one JSON object that fits this JSON Schema, and nothing else:\n{dump(shape)}"
        if self._rollbacks:  # at temperature 0, the same request would get the same reply
            demand += f"\nThis is attempt {self._rollbacks + 1}: an earlier reply could not be used."
        messages = _opening(prompt, f"{system}\n\n{demand}" if system else demand, images)
        for _ in range(2):
            text = without_thinking(self.chat(Request(messages, schema=shape)).text)
            try:
                reply = schema.model_validate_json(json.dumps(find_json(text)))
                if check:
                    check(reply)
                return reply
            except (ValueError, RecursionError) as error:
                reason = reason_for(error)
            messages = [*messages, *_sent_back(text, reason)]
        message = f'The model "{self._name}" sent a malformed reply twice: {reason}.'
        raise self._own(RecoverableError(message, code="MALFORMED_MODEL_REPLY"))

    def chat(self, request: Request, *, stream: bool = False) -> "AIMessage":
        """Every call comes through here, an agent's too."""
        return off_loop(partial(self._chat, request, stream))

    def _chat(self, request: Request, stream: bool) -> "AIMessage":
        from langchain_core.messages import AIMessage

        if self._name is None:
            raise FatalError(NO_MODEL, code="MODEL_NOT_SET")
        digest = hashlib.sha256(_as_text(request).encode(errors="replace")).hexdigest()[:32]
        field, entry = self._replay.next(digest) if self._replay else ("", None)
        writer = self._step.stream if stream and self._step else None
        began = writer.position if writer else 0
        if entry is None:
            entry, record = self._call(
                self._name, request, Visible(writer.write, partial(writer.rewrite, began, "")) if writer else None
            )
            if self._replay:
                self._replay.write(field, digest, entry, **record)
        if writer:  # a replay gives the same text, and a call that failed gives none
            text = without_thinking(AIMessage(**entry["reply"]).text) if "reply" in entry else ""
            if text or writer.position > began:
                writer.rewrite(began, text)
        if "reply" in entry:
            if self._replay:
                self._replay.settled()
            return AIMessage(**entry["reply"])
        error = (
            TransientError(entry["message"], code=entry["code"], retry_after=entry["retry_after"])
            if entry["transient"]
            else FatalError(entry["message"], code=entry["code"])
        )
        raise self._own(error, field)

    def _own(self, error: Exception, field: str | None = None) -> Exception:
        """Should it fail the step, `field` is forgotten, and no tool runs again whose error was being handled."""
        if self._replay:
            self._replay.forget_if_uncaught(field, error)
        return error

    def _call(self, name: str, request: Request, on_text: Visible | None) -> tuple[dict[str, Any], dict[str, str]]:
        """The call's journal entry, and the usage and event to write with it."""
        estimate, grant = estimate_request(request), None
        choices = self._meter.choices(name) if self._meter else []
        try:
            tokens_left = self._room_for_reply(estimate)
            while True:
                grant = self._meter and self._meter.begin(choices, estimate, self._longest_reply)
                name, affordable = (grant.model.name, grant.max_reply_tokens) if grant else (name, None)
                room, began = min(filter(None, (tokens_left, affordable)), default=None), time.monotonic()
                try:
                    reply = self._send(name, request, room, on_text)
                    break
                except (TransientError, FatalError) as error:
                    if not (self._meter and grant and (choices := self._meter.after_error(grant, error, choices))):
                        raise
                    if on_text:
                        on_text.begin_again()
        except (TransientError, FatalError) as error:
            return _fault(error), {}
        tokens, duration, record = report_of(reply, name, estimate, began)
        self._spent += tokens.input + tokens.output
        self._calls += 1
        if self._meter and grant:
            record |= self._meter.used(grant, tokens, duration)
        spent = None
        if room is not None and tokens.output >= room:
            spent = "max_tokens" if room == tokens_left else "max_cost" if grant and grant.last_of_budget else None
        fault = unfinished(reply, name, budget_spent=spent)
        # JSON that is cut off cannot be mistaken for whole, and `structured` asks again.
        if fault and not (request.schema and fault.code == "MODEL_REPLY_CUT_OFF"):
            return _fault(fault), record
        return {"reply": _storable(reply)}, record

    def _send(self, name: str, request: Request, room: int | None, on_text: OnText | None) -> "AIMessage":
        job_id, headers = (self._step.job_id, dict(self._step.headers)) if self._step else ("", {})
        endpoint, call = self._endpoint(name), ModelCall(job_id, headers, name, list(request.messages))
        with wrapped(self._middleware, lambda m: m.around_model(call)):
            reply = call.reply = endpoint.send(request, seed=self._seed, max_tokens=room, on_text=on_text)
        return reply

    def _longest_reply(self, name: str) -> int:
        return self._endpoint(name).longest_reply or SAFE_LIMIT

    def _endpoint(self, name: str) -> Endpoint:
        return fibers.blocking(partial(endpoint_for, name, self._settings))  # the first loads the provider's package

    def _room_for_reply(self, prompt_tokens: int) -> int | None:
        if self._max_calls is not None and self._calls >= self._max_calls:
            raise too_many_calls(self._max_calls)
        if self._max_tokens is None:
            return None
        room = self._max_tokens - self._spent - prompt_tokens
        if room < SHORTEST_REPLY:
            message = f"The job has used {self._spent:,} of its {self._max_tokens:,} tokens (max_tokens), "
            raise FatalError(f"{message}and its next prompt is about {prompt_tokens:,}.", code="TOKEN_BUDGET_EXCEEDED")
        return room


def report_of(reply: "AIMessage", model: str, estimate: int, began: float) -> tuple[Tokens, int, dict[str, str]]:
    """A call's tokens, its milliseconds and its event. A server that reports no usage is charged by estimates."""
    usage: dict[str, Any] = dict(reply.usage_metadata or {})
    cached = ((usage.get("input_token_details") or {}).get(name) or 0 for name in ("cache_read", "cache_creation"))
    written = usage.get("output_tokens") or estimate_tokens(dump(_storable(reply)))
    tokens, duration = (
        Tokens(usage.get("input_tokens") or estimate, written, *cached),
        round(1000 * (time.monotonic() - began)),
    )
    calls = [{"name": call["name"], "args": call["args"]} for call in (*reply.tool_calls, *reply.invalid_tool_calls)]
    return tokens, duration, called_event(model, tokens, duration, reply.text, calls)


def called_event(model: str, tokens: Tokens, duration: int, text: str, calls: list[dict[str, Any]]) -> dict[str, str]:
    counts = {"input_tokens": tokens.input, "output_tokens": tokens.output, "duration_ms": duration}
    data = counts | {"model": model, "text": shorten(text, SHOWN_IN_EVENTS), "tool_calls": calls}
    return {"event": "model.called", "data": lenient_json(data)}


def too_many_calls(limit: int) -> FatalError:
    return FatalError(f"There is no answer after {limit} model calls (max_model_calls).", code="MAX_MODEL_CALLS")


def estimate_request(request: Request) -> int:
    return estimate_tokens(_as_text(request))


def _fault(error: PhaseError) -> dict[str, Any]:
    wait, transient = getattr(error, "retry_after", None), isinstance(error, TransientError)
    return {"code": error.code, "message": error.message, "retry_after": wait, "transient": transient}


def _as_text(request: Request) -> str:
    said = [[message.type, message.content, getattr(message, "tool_calls", [])] for message in request.messages]
    return json.dumps([said, list(request.tools)], ensure_ascii=False, separators=(",", ":"))


def _storable(reply: "AIMessage") -> dict[str, Any]:
    """What a later request needs of a reply, with nothing in it that JSON or UTF-8 cannot hold."""
    kept = reply.model_dump(include={"content", "tool_calls", "invalid_tool_calls", "additional_kwargs"})
    kept["response_metadata"] = {k: v for k, v in reply.response_metadata.items() if k in ("model_provider", FOLLOWED)}
    text = json.dumps(kept, ensure_ascii=False, default=str).encode(errors="replace")
    return dict(json.loads(text, parse_constant=str))


def _opening(prompt: str, system: str | None, images: Iterable[bytes]) -> list["BaseMessage"]:
    with importing:
        from langchain_core.messages import HumanMessage, SystemMessage

    text = str(prompt).encode(errors="replace").decode()
    pictures = [{"type": "image_url", "image_url": {"url": _data_url(image)}} for image in images]
    question = HumanMessage([{"type": "text", "text": text}, *pictures] if pictures else text)
    return [SystemMessage(system), question] if system else [question]


def _data_url(image: bytes) -> str:
    for signature, name in IMAGE_TYPES.items():
        if isinstance(image, bytes) and re.match(signature, image, re.DOTALL):
            return f"data:image/{name};base64,{base64.b64encode(image).decode()}"
    raise InvalidInput("An image for the model must be the bytes of a PNG, JPEG, GIF or WebP file.")


def reason_for(error: Exception) -> str:
    if isinstance(error, ValidationError):
        return shorten(describe_faults(error.errors()).replace("Value error, ", ""), 1000).rstrip(".")
    prefix = "it is not JSON: " if isinstance(error, json.JSONDecodeError | RecursionError) else ""
    return shorten(f"{prefix}{error}", 1000).rstrip(".")


def _sent_back(text: str, reason: str) -> Sequence["BaseMessage"]:
    from langchain_core.messages import AIMessage, HumanMessage

    complaint = f"That reply cannot be used. {tagged('reason', reason)}\nSend the corrected JSON object alone."
    return AIMessage(cut(text, 1000) or "(nothing)"), HumanMessage(complaint)
