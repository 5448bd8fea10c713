"""LangChain's OpenAI client, with what other servers add to that protocol. It drops all of these by design."""

import json
from contextlib import aclosing, closing
from types import SimpleNamespace
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatResult
from langchain_openai import ChatOpenAI

from workyard.orchestrator.llm.streaming import OnText, completion_of
from workyard.toolbox import fibers

STREAMED = {"stream": True, "stream_options": {"include_usage": True}}
REASONING = ("reasoning_content", "reasoning_details")
"""DeepSeek and OpenRouter refuse a turn of tool calls that comes back without these."""
CALL_EXTRAS = "extra_content"
"""On each tool call. Gemini's has its `thought_signature`."""


class _Streaming:
    """Stands for OpenAI's `chat.completions`, so that all else about a request and its reply is the same."""

    def __init__(self, completions: Any, on_text: OnText) -> None:
        self._completions, self._on_text, self.with_raw_response = completions, on_text, self

    def create(self, **payload: Any) -> Any:
        raw = self._completions.with_raw_response.create(**payload | STREAMED)
        with closing(raw.http_response) as response:
            return self._whole(raw, raw.parse() if _is_streamed(response) else response.read())

    def _whole(self, raw: Any, content: Any) -> Any:
        if isinstance(content, bytes):  # a server that does not stream
            body = json.loads(content)
        else:
            body = completion_of((chunk.model_dump(warnings=False) for chunk in content), self._on_text)
        return SimpleNamespace(parse=lambda: body, headers=raw.headers, http_response=raw.http_response)


class _StreamingInFiber(_Streaming):
    async def create(self, **payload: Any) -> Any:
        raw = await self._completions.with_raw_response.create(**payload | STREAMED)
        async with aclosing(raw.http_response) as response:
            return self._whole(raw, fibers.iterate(raw.parse()) if _is_streamed(response) else await response.aread())


def _is_streamed(response: Any) -> bool:
    return "event-stream" in response.headers.get("content-type", "")


class OpenAICompatible(ChatOpenAI):
    def streaming_to(self, on_text: OnText) -> "OpenAICompatible":
        clients = {
            "client": _Streaming(self.client, on_text),
            "async_client": _StreamingInFiber(self.async_client, on_text),
        }
        return self.model_copy(update=clients)

    def _create_chat_result(self, response: Any, generation_info: dict[str, Any] | None = None) -> ChatResult:
        body = response.model_dump(warnings=False) if hasattr(response, "model_dump") else response
        messages = [choice["message"] for choice in body.get("choices") or ()] if isinstance(body, dict) else []
        for function in (call["function"] for message in messages for call in message.get("tool_calls") or ()):
            if not isinstance(function.get("arguments"), str | None):
                function["arguments"] = json.dumps(function["arguments"])
        result = super()._create_chat_result(body, generation_info)
        for generation, message in zip(result.generations, messages, strict=True):
            if calls := message.get("tool_calls"):
                kept = {name: message[name] for name in REASONING if message.get(name) is not None}
                extras = [call.get(CALL_EXTRAS) for call in calls]
                generation.message.additional_kwargs |= kept | ({CALL_EXTRAS: extras} if any(extras) else {})
        return result

    def _get_request_payload(self, input_: Any, *, stop: list[str] | None = None, **kwargs: Any) -> dict[str, Any]:
        payload = super()._get_request_payload(input_, stop=stop, **kwargs)
        # The Responses API has no "messages", and LangChain sends its reasoning back.
        for sent, message in zip(payload.get("messages", ()), self._convert_input(input_).to_messages(), strict=False):
            if isinstance(message, AIMessage):
                kept = message.additional_kwargs
                sent |= {name: kept[name] for name in REASONING if name in kept}
                for call, extra in zip(sent.get("tool_calls", ()), kept.get(CALL_EXTRAS, ()), strict=False):
                    call |= {CALL_EXTRAS: extra} if extra else {}
        return payload
