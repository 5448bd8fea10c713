"""The model calls of a user's graph, as LangChain reports them: held to the fleet's limits, counted and streamed."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage
from langchain_core.outputs import LLMResult

from workyard.orchestrator.execution.handlers import causes_of
from workyard.orchestrator.llm.client import estimate_request, report_of
from workyard.orchestrator.llm.endpoint import SAFE_LIMIT, Request
from workyard.orchestrator.llm.faults import as_phase_error
from workyard.orchestrator.llm.meter import Grant
from workyard.toolbox import fibers
from workyard.toolbox.event_loop import off_loop
from workyard.workers.kinds.agents.adapters.graph_run import letting_others_finish

if TYPE_CHECKING:
    from workyard.orchestrator.execution.context import Context


@dataclass
class _Call:
    grant: Grant
    began: float
    shown: bool
    text: str = ""


class _Gate(BaseCallbackHandler):
    """Not inline, since LangChain leaves coroutines unawaited when an inline handler refuses a call."""

    raise_error = True

    def __init__(self, begin: Callable[..., None]) -> None:
        vars(self)["on_chat_model_start"] = begin


class ModelCalls(BaseCallbackHandler):
    raise_error = run_inline = True

    def __init__(self, ctx: "Context", *, stream: bool) -> None:
        self._ctx, self._stream, self._meter = ctx, stream, ctx.framework.meter
        self._calls: dict[UUID, _Call] = {}
        self._errors: list[tuple[BaseException, Exception | None]] = []
        self._speaker: UUID | None = None
        """Replies that are written at the same time are streamed one after another."""
        self._held = ""
        self._speaking = fibers.Lock()

    @property
    def handlers(self) -> list[BaseCallbackHandler]:
        return [_Gate(self._begin), self]

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            for raised, ours in self._errors:
                if any(raised is cause for cause in causes_of(error)):
                    if ours is None:
                        self._ctx.framework.run_again()
                    raise ours or error from None
            raise

    def on_chat_model_start(self, *_: Any, **__: Any) -> None:
        pass

    def _begin(
        self, serialized: dict[str, Any], messages: list[list[BaseMessage]], *, run_id: UUID, **more: Any
    ) -> None:
        facts = more.get("metadata") or {}
        name, longest = f"{facts.get('ls_provider')}:{facts.get('ls_model_name')}", facts.get("ls_max_tokens")
        estimate = estimate_request(Request(messages[0], (more.get("invocation_params") or {}).get("tools") or ()))
        with letting_others_finish():
            self._ctx.framework.check_not_parked()
            grant = off_loop(
                partial(self._meter.begin, self._meter.choices(name)[:1], estimate, lambda _: longest or SAFE_LIMIT)
            )
        self._calls[run_id] = _Call(
            grant, time.monotonic(), self._stream and "nostream" not in (more.get("tags") or ())
        )

    def on_llm_new_token(self, token: Any, *, run_id: UUID, chunk: Any = None, **_: Any) -> None:
        if (call := self._calls.get(run_id)) and call.shown and (text := chunk.text if chunk else token):
            with self._speaking:
                self._speaker, call.text = self._speaker or run_id, call.text + text
                if self._speaker == run_id:
                    text, call.text = call.text, ""
                    self._ctx.stream(text)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        if not (call := self._calls.pop(run_id, None)):
            return
        reply: Any = response.generations[0][0].message  # type: ignore[union-attr]
        tokens, duration, record = report_of(reply, call.grant.model.name, call.grant.prompt_tokens, call.began)
        self._ctx.framework.record(**record, **self._meter.used(call.grant, tokens, duration))
        self._end_speech(run_id, call.text)

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if (call := self._calls.pop(run_id, None)) and isinstance(error, Exception):
            ours = as_phase_error(error, call.grant.model.name, [])
            again = self._meter.after_error(call.grant, ours, [call.grant.model])
            self._errors.append((error, None if again else ours))
            self._end_speech(run_id, "")

    def _end_speech(self, run_id: UUID, unsaid: str) -> None:
        with self._speaking:
            if self._speaker == run_id:
                self._speaker, self._held = None, f"\n\n{self._held}"
            self._held += unsaid and f"{unsaid}\n\n"
            if self._held and self._speaker is None:
                text, self._held = self._held, ""
                self._ctx.stream(text)
