"""One request to a provider, through LangChain's client for it."""

import os
import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from pydantic import ValidationError

from workyard.orchestrator.llm.faults import as_phase_error, status_of
from workyard.orchestrator.llm.streaming import OnText, reply_of
from workyard.orchestrator.llm.thinking import FOLLOWED, has_thinking, without_stale_thinking
from workyard.schemas.errors import FatalError
from workyard.schemas.extras import require
from workyard.schemas.models import HOW_TO_NAME, MODEL_NAME
from workyard.schemas.settings import Settings
from workyard.toolbox import fibers
from workyard.toolbox.event_loop import on_loop

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage, BaseMessage

SAFE_LIMIT = 4096
"""Every model takes this limit on its reply."""
LIMIT_NAMES = {"google_genai": "max_output_tokens", "google_vertexai": "max_output_tokens"}
_LIMIT = re.compile(r"max_?(completion_|output_?|new_)?tokens", re.IGNORECASE)

importing = threading.RLock()
"""Held while LangChain loads: its packages import one another, which threads doing so at once can break."""


@dataclass(frozen=True)
class Request:
    messages: Sequence["BaseMessage"]
    tools: Sequence[dict[str, Any]] = ()
    schema: dict[str, Any] | None = None


@dataclass
class Endpoint:
    name: str
    client: "BaseChatModel"
    secrets: list[str] = field(repr=False)
    refused: set[str] = field(default_factory=set)
    """The optional parameters that this model does not take."""

    @property
    def longest_reply(self) -> int | None:
        return (self.client.profile or {}).get("max_output_tokens")

    def send(
        self, request: Request, *, seed: int, max_tokens: int | None, on_text: OnText | None = None
    ) -> "AIMessage":
        """With `on_text`, the reply is streamed if the server can."""
        openai = self.name.startswith("openai:")
        optional: dict[str, Any] = {"temperature": 0}
        if openai:  # Anthropic has no seed, and refuses top_p beside a temperature
            optional |= {"top_p": 1, "seed": seed}
            if request.schema:
                shape = {"name": "reply", "schema": request.schema}
                optional["response_format"] = {"type": "json_schema", "json_schema": shape}
        messages, followed = without_stale_thinking(request.messages, request.tools)
        limit = max_tokens and min(max_tokens, self.longest_reply or max_tokens)
        while True:
            sent = {name: value for name, value in optional.items() if name not in self.refused}
            # As part of the body, so that the client neither checks these nor parses the reply for us.
            options: dict[str, Any] = {"extra_body": sent} if openai else dict(sent)
            options |= {LIMIT_NAMES.get(self.name.partition(":")[0], "max_tokens"): limit} if limit else {}
            try:
                reply = self._ask(messages, request.tools, options, None if "stream" in self.refused else on_text)
                reply.response_metadata |= {FOLLOWED: followed} if has_thinking(reply) else {}
                return reply
            except Exception as error:
                if broken := _broken_call(error):
                    return broken
                if limit and limit > SAFE_LIMIT and status_of(error) in (400, 422) and _LIMIT.search(str(error)):
                    limit = None  # the model's own is lower, so it keeps to the budget too
                    continue
                named = {name for name in sent if re.search(rf"\b{name}\b", str(error))}
                if on_text and "stream" not in self.refused and re.search(r"\bstream", str(error), re.IGNORECASE):
                    named.add("stream")
                if not named or status_of(error) not in (400, 422):
                    # Unchained, since the stack trace is stored and the provider's words may hold the key.
                    raise as_phase_error(error, self.name, self.secrets) from None
                self.refused |= named

    def _ask(
        self, messages: Sequence["BaseMessage"], tools: Sequence[Any], options: dict[str, Any], on_text: OnText | None
    ) -> "AIMessage":
        client: Any = self.client
        if on_text and self.name.startswith("openai:"):
            client, on_text = client.streaming_to(on_text), None
        client = client.bind_tools(tools) if tools else client

        async def ask_on_loop() -> Any:
            if on_text:
                return reply_of(fibers.iterate(client.astream(messages, **options)), on_text)
            return await client.ainvoke(messages, **options)

        if fibers.in_fiber():
            reply: AIMessage = on_loop(ask_on_loop())
            return reply
        return reply_of(client.stream(messages, **options), on_text) if on_text else client.invoke(messages, **options)


def _broken_call(error: Exception) -> "AIMessage | None":
    """LangChain drops the whole reply if a call's arguments are JSON but no object. The model should hear of that."""
    from langchain_core.messages import AIMessage

    if isinstance(error, ValidationError) and (fault := error.errors()[0])["loc"][:1] == ("tool_calls",):
        return AIMessage("", invalid_tool_calls=[{"name": None, "args": str(fault["input"]), "id": None}])
    return None


def endpoint_for(name: str, settings: Settings) -> Endpoint:
    if not MODEL_NAME.fullmatch(name):
        raise FatalError(f"WORKYARD_MODEL is {name!r}. {HOW_TO_NAME}", code="INVALID_CONFIGURATION")
    require("A model", "agents")
    provider = name.partition(":")[0]
    url, key = None, None
    if (settings.model or name).partition(":")[0] == provider:  # one provider's key must not go to another
        url, key = settings.model_base_url, settings.model_api_key and settings.model_api_key.get_secret_value().strip()
    key = key or (None if url else os.environ.get(f"{provider.upper()}_API_KEY", "").strip())
    with importing:
        return _open(name, url, key or None, settings.model_timeout)


@lru_cache(maxsize=64)
def _open(name: str, url: str | None, key: str | None, timeout: float) -> Endpoint:
    from langchain.chat_models import init_chat_model

    provider, _, model = name.partition(":")
    if url and not re.match(r"https?://[^\s\[/]|https?://\[[0-9a-fA-F:]+\]", url):
        raise FatalError("WORKYARD_MODEL_BASE_URL must begin with http:// or https://.", code="INVALID_CONFIGURATION")
    if key and not (key.isascii() and key.isprintable()):
        raise FatalError("WORKYARD_MODEL_API_KEY holds a character that no key has.", code="INVALID_CONFIGURATION")
    if not (url or key) and provider in ("openai", "anthropic"):
        message = f'The model "{name}" has no key. Set WORKYARD_MODEL_API_KEY or {provider.upper()}_API_KEY, '
        raise FatalError(message + "or WORKYARD_MODEL_BASE_URL for a local server.", code="AUTHENTICATION_FAILURE")
    # A local server needs no key, but the client insists on one.
    given: dict[str, Any] = {"base_url": url, "api_key": key or (url and "none")}
    options: dict[str, Any] = {"max_retries": 0, "timeout": timeout} | {k: v for k, v in given.items() if v}
    try:
        if provider == "openai":
            from workyard.orchestrator.llm.openai_compatible import OpenAICompatible

            client: BaseChatModel = OpenAICompatible(model=model, **options)
        else:
            client = init_chat_model(model, model_provider=provider, **options)
    except ImportError:
        package = "workyard[anthropic]" if provider == "anthropic" else f"LangChain's package for {provider}"
        raise FatalError(f'The model "{name}" needs {package}. Install it.', code="INVALID_CONFIGURATION") from None
    except ValueError:
        message = f'The model "{name}" cannot be set up: its provider is unknown, or lacks a setting. {HOW_TO_NAME}'
        raise FatalError(message, code="INVALID_CONFIGURATION") from None
    password = urlsplit(url or "").password or ""
    endpoint = Endpoint(name, client, [secret for secret in (key, password, unquote(password)) if secret])
    if (client.profile or {}).get("temperature") is False:
        endpoint.refused |= {"temperature", "top_p"}
    return endpoint
