"""The model calls of a user's graph: recorded, held to the fleet's limits, checked and streamed."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, message_to_dict, messages_from_dict
from langchain_core.outputs import ChatGeneration, ChatResult, LLMResult
from pydantic_core import to_jsonable_python

from workyard.orchestrator.execution.current import place_of_call
from workyard.orchestrator.execution.handlers import causes_of
from workyard.orchestrator.execution.identity import canonical, digest
from workyard.orchestrator.llm.client import estimate_request, report_of
from workyard.orchestrator.llm.endpoint import SAFE_LIMIT, Request
from workyard.orchestrator.llm.faults import as_phase_error, unfinished
from workyard.orchestrator.llm.meter import Grant
from workyard.orchestrator.llm.streaming import is_json
from workyard.schemas.errors import PhaseError, TransientError
from workyard.schemas.values import shorten
from workyard.toolbox import fibers
from workyard.toolbox.event_loop import off_loop
from workyard.workers.kinds.agents.adapters import chat_models
from workyard.workers.kinds.agents.adapters.replies import broken_off

if TYPE_CHECKING:
    from workyard.orchestrator.execution.context import Context

ENDINGS = ("finish_reason", "normalized_finish_reason", "stop_reason", "status")


class _Call:
    def __init__(self, messages: list[BaseMessage], tools: Any, facts: dict[str, Any], *, shown: bool) -> None:
        self.name = f"{facts.get('ls_provider')}:{facts.get('ls_model_name')}"
        self.max_tokens: int | None = facts.get("ls_max_tokens")
        self.estimate = estimate_request(Request(messages, to_jsonable_python(tools or (), fallback=str)))
        self.shown, self.unsaid = shown, ""
        self.streamed: Any = None
        self.began = time.monotonic()
        self.counted = self.answered = False
        self.alone = True
        """No other call of its node was under way beside it, so it has the same turn in every run."""

    def fault_of(self, reply: AIMessage) -> PhaseError | None:
        if self.streamed and not any(map(reply.response_metadata.get, ENDINGS)):
            return broken_off(self.name)
        fault = unfinished(reply, self.name, budget_spent=None)
        if fault and not (fault.code == "MODEL_REPLY_CUT_OFF" and self.max_tokens):  # that limit is the user's own
            return fault
        # While it streams, LangChain mends such arguments, and the call would be made with a part of them.
        if not all(is_json(piece["args"]) for piece in getattr(self.streamed, "tool_call_chunks", ())):
            return TransientError(
                f'The model "{self.name}" wrote arguments that are not JSON.', code="MALFORMED_MODEL_REPLY"
            )
        return None


class ModelCalls(BaseCallbackHandler):
    raise_error = run_inline = True

    def __init__(self, ctx: "Context", *, stream: bool) -> None:
        self._ctx, self._stream, self._meter = ctx, stream, ctx.framework.meter
        self._calls: dict[UUID, _Call] = {}
        self._errors: list[tuple[BaseException, PhaseError]] = []
        self._speaker: UUID | None = None
        """Replies that are written at the same time are streamed one after another."""
        self._held = ""
        self._speaking = fibers.Lock()
        self._under_way = defaultdict[str, list[_Call]](list)
        self._graph_runs = False
        """A thread that a node has left running may call a model after the step has ended."""
        chat_models.wrap_chat_models()

    @contextmanager
    def in_charge(self) -> Iterator[None]:
        """The graph sees its provider's own errors. One that ends the graph becomes ours."""
        token, self._graph_runs = chat_models.in_charge.set(self), True
        try:
            yield
        except Exception as error:
            causes = causes_of(error)
            if ours := next((ours for raised, ours in self._errors if any(raised is c for c in causes)), None):
                raise ours from None
            raise
        finally:
            self._graph_runs = False
            chat_models.in_charge.reset(token)

    def generate(
        self, run_id: UUID, messages: list[BaseMessage], options: object, send: Callable[[], ChatResult]
    ) -> ChatResult:
        if not (call := self._calls.get(run_id)):
            return send()
        said = [[message.type, message.content, getattr(message, "tool_calls", None)] for message in messages]
        call.counted, key, place = True, digest(call.name, canonical([said, options])), place_of_call()
        (beside := self._under_way[place]).append(call)
        for one in beside:
            one.alone &= len(beside) == 1
        try:
            return self._reply(call, key, f"{key[:6]}: {shorten(messages[-1].text, 80) if messages else ''}", send)
        finally:
            call.answered = True
            beside.remove(call)

    def _reply(self, call: _Call, key: str, shown: str, send: Callable[[], ChatResult]) -> ChatResult:
        framework, place = self._ctx.framework, place_of_call()
        framework.turns[place] = turn = framework.turns[place] + 1
        unit = off_loop(partial(framework.unit, "model", key, repeatable=True, shown=shown, turn=turn))
        while not unit.recorded:
            grant = self._begin(call)
            try:
                result = send()
            except Exception as error:
                if off_loop(
                    partial(self._meter.after_error, grant, as_phase_error(error, call.name, []), [grant.model])
                ):
                    continue
                raise
            replies = [generation.message for generation in result.generations]
            counts = self._checked(call, grant, result.generations[0])
            unit.entry |= {"turn": turn} if call.alone else {}
            off_loop(
                partial(unit.succeed, to_jsonable_python(list(map(message_to_dict, replies)), fallback=str), **counts)
            )
            return result
        replies = messages_from_dict(unit.replay())
        call.unsaid = replies[0].text if call.shown else ""
        return chat_models.replayed([ChatGeneration(message=reply) for reply in replies])

    def on_chat_model_start(
        self, serialized: dict[str, Any], messages: list[list[BaseMessage]], *, run_id: UUID, **more: Any
    ) -> None:
        tools, shown = (more.get("invocation_params") or {}).get("tools"), "nostream" not in (more.get("tags") or ())
        if self._graph_runs:
            self._calls[run_id] = _Call(messages[0], tools, more.get("metadata") or {}, shown=self._stream and shown)

    def on_llm_new_token(self, token: Any, *, run_id: UUID, chunk: Any = None, **_: Any) -> None:
        if not (chunk and (call := self._calls.get(run_id))) or call.answered:
            return
        call.streamed = chunk.message if call.streamed is None else call.streamed + chunk.message
        if call.shown and chunk.text:
            with self._speaking:
                self._speaker, call.unsaid = self._speaker or run_id, call.unsaid + chunk.text
                if self._speaker == run_id:
                    text, call.unsaid = call.unsaid, ""
                    self._ctx.stream(text)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        if not (call := self._calls.pop(run_id, None)):
            return
        self._end_speech(run_id, call.unsaid)
        if not call.counted:  # of a class with a `stream` of its own, which is held to the limits afterwards
            self._ctx.framework.record(**self._checked(call, self._begin(call, park=False), response.generations[0][0]))

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if (call := self._calls.pop(run_id, None)) and isinstance(error, Exception):
            self._errors.append(
                (error, error if isinstance(error, PhaseError) else as_phase_error(error, call.name, []))
            )
            self._end_speech(run_id, "")

    def _begin(self, call: _Call, *, park: bool = True) -> Grant:
        choices, longest = [self._meter.model(call.name)], call.max_tokens or SAFE_LIMIT
        limits: dict[str, Any] = {"park": park, "shortest": call.max_tokens if park else None}
        grant = off_loop(lambda: self._meter.begin(choices, call.estimate, lambda _: longest, **limits))
        call.began = time.monotonic() if park else call.began
        return grant

    def _checked(self, call: _Call, grant: Grant, generation: Any) -> dict[str, str]:
        """What counts the call. One that cannot be used is counted here."""
        reply = generation.message
        reply = reply.model_copy(
            update={"response_metadata": (generation.generation_info or {}) | reply.response_metadata}
        )
        tokens, duration, counts = report_of(reply, call.name, call.estimate, call.began)
        counts |= self._meter.used(grant, tokens, duration)
        if fault := call.fault_of(reply):
            self._ctx.framework.record(**counts)
            raise fault
        return counts

    def _end_speech(self, run_id: UUID, unsaid: str) -> None:
        with self._speaking:
            if self._speaker == run_id:
                self._speaker, self._held = None, f"\n\n{self._held}"
            self._held += unsaid and f"{unsaid}\n\n"
            if self._held and self._speaker is None:
                text, self._held = self._held, ""
                self._ctx.stream(text)
