"""Sends the calls of LangChain's chat models through whoever is in charge. With nobody, each does just what it did.

LangChain's callbacks can watch a call but not answer it, so this wraps the methods that a request goes through.
"""

import functools
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any, Protocol
from uuid import UUID, uuid4

from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult


class Recorder(Protocol):
    def generate(
        self, run_id: UUID, messages: list[BaseMessage], options: object, send: Callable[[], ChatResult]
    ) -> ChatResult: ...

    def on_llm_new_token(self, token: Any, *, run_id: UUID, chunk: Any = None) -> None: ...


in_charge: ContextVar[Recorder] = ContextVar("chat_model_recorder")
_REPLAYED = {"replayed": True}


def replayed(generations: list[Any]) -> ChatResult:
    return ChatResult(generations=generations, llm_output=dict(_REPLAYED))


@functools.cache
def wrap_chat_models() -> None:
    wrappers = {"_generate_with_cache": _generate, "_agenerate_with_cache": _agenerate}
    for name, wrapper in wrappers.items():
        setattr(BaseChatModel, name, wrapper(vars(BaseChatModel)[name]))
    for name in ("stream", "astream", "_chat_model_stream_v3", "_achat_model_stream_v3"):
        setattr(BaseChatModel, name, _streaming(vars(BaseChatModel)[name]))
    ThreadPoolExecutor.submit = _submit(ThreadPoolExecutor.submit)  # type: ignore[method-assign]


def _submit(plain: Callable[..., Any]) -> Callable[..., Any]:
    """A pool's thread would not know whose call it makes, and the call would escape the journal and the budget."""

    @functools.wraps(plain)
    def submit(pool: Any, function: Any, /, *args: Any, **options: Any) -> Any:
        if in_charge.get(None):
            return plain(pool, copy_context().run, function, *args, **options)
        return plain(pool, function, *args, **options)

    return submit


def _generate(plain: Callable[..., ChatResult]) -> Callable[..., ChatResult]:
    @functools.wraps(plain)
    def generate(model: Any, messages: Any, stop: Any = None, run_manager: Any = None, **options: Any) -> ChatResult:
        send = partial(plain, model, messages, stop, run_manager, **options)
        if not (run_manager and (recorder := in_charge.get(None))):
            return send()
        result = recorder.generate(run_manager.run_id, messages, [stop, options], send)
        if result.llm_output == _REPLAYED:  # a node may take its text from the events
            model._replay_v2_events_for_cache_hit(result.generations, run_manager=run_manager, **options)
            if _streams_tokens(model, async_api=False, run_manager=run_manager, **options):
                run_manager.on_llm_new_token((chunk := _as_chunk(result)).text, chunk=chunk)
        return result

    return generate


def _agenerate(plain: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(plain)
    async def generate(model: Any, messages: Any, stop: Any = None, run_manager: Any = None, **options: Any) -> Any:
        send = partial(plain, model, messages, stop, run_manager, **options)
        if not (run_manager and (recorder := in_charge.get(None))):
            return await send()
        result = await _awaiting(partial(recorder.generate, run_manager.run_id, messages, [stop, options]), send)
        if result.llm_output == _REPLAYED:
            await model._areplay_v2_events_for_cache_hit(result.generations, run_manager=run_manager, **options)
            if _streams_tokens(model, async_api=True, run_manager=run_manager, **options):
                await run_manager.on_llm_new_token((chunk := _as_chunk(result)).text, chunk=chunk)
        return result

    return generate


def _streaming(plain: Callable[..., Any]) -> Callable[..., Any]:
    """The reply is read whole and recorded before the caller sees any of it. Then it is given as one chunk."""

    @functools.wraps(plain)
    def stream(model: Any, input: Any, config: Any = None, **more: Any) -> Any:
        if not (recorder := in_charge.get(None)):
            return plain(model, input, config, **more)
        run_id = (config or {}).get("run_id") or uuid4()

        def heard(chunk: ChatGenerationChunk) -> ChatGenerationChunk:
            chunk.message.response_metadata = (chunk.generation_info or {}) | chunk.message.response_metadata
            recorder.on_llm_new_token(chunk.text, run_id=run_id, chunk=chunk)
            return chunk

        def chunks(messages: Any, stop: Any = None, run_manager: Any = None, **options: Any) -> Iterator[Any]:
            def send() -> ChatResult:
                return generate_from_stream(map(heard, model._stream(messages, stop=stop, **options)))

            yield _as_chunk(recorder.generate(run_id, messages, [stop, options], send))

        async def achunks(
            messages: Any, stop: Any = None, run_manager: Any = None, **options: Any
        ) -> AsyncIterator[Any]:
            async def send() -> ChatResult:
                return generate_from_stream(
                    iter([heard(c) async for c in model._astream(messages, stop=stop, **options)])
                )

            yield _as_chunk(await _awaiting(partial(recorder.generate, run_id, messages, [stop, options]), send))

        recorded = model.model_copy()
        vars(recorded).update(
            _stream=chunks, _astream=achunks, _stream_chat_model_events=None, _astream_chat_model_events=None
        )
        return plain(recorded, input, {**(config or {}), "run_id": run_id}, **more)

    return stream


async def _awaiting(generate: Callable[[Callable[[], ChatResult]], ChatResult], send: Callable[[], Any]) -> ChatResult:
    import greenback

    return await greenback.with_portal_run_sync(generate, lambda: greenback.await_(send()))


def _streams_tokens(model: Any, **call: Any) -> bool:
    return bool(model._should_stream(**call) and not model._should_use_protocol_streaming(**call))


def _as_chunk(result: ChatResult) -> ChatGenerationChunk:
    whole = dict(result.generations[0].message) | {"type": "AIMessageChunk", "chunk_position": "last"}
    return ChatGenerationChunk(message=AIMessageChunk(**whole))
