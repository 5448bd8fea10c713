"""Claude signs a thinking block together with all that came before it, and refuses it after any other history.

A summary or a reminder changes that history. So each reply notes what it followed, and its thinking is sent back only
after the very same.
"""

import hashlib
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

FOLLOWED = "followed"
"""In a reply's `response_metadata`."""


def without_stale_thinking(
    messages: Sequence["BaseMessage"], tools: Sequence[dict[str, Any]]
) -> tuple[list["BaseMessage"], str]:
    """The messages to send, and the digest of what their reply follows."""
    history, sent = hashlib.sha256(json.dumps(list(tools)).encode()), []
    for message in messages:
        if message.response_metadata.get(FOLLOWED, history.hexdigest()) != history.hexdigest():
            message = message.model_copy(update={"content": [b for b in message.content if not _is_thinking(b)]})
        history.update(json.dumps([message.type, message.content, getattr(message, "tool_calls", [])]).encode())
        sent.append(message)
    return sent, history.hexdigest()


def has_thinking(reply: "BaseMessage") -> bool:
    return reply.response_metadata.get("model_provider") == "anthropic" and any(map(_is_thinking, reply.content))


def _is_thinking(block: object) -> bool:
    return isinstance(block, dict) and block.get("type") in ("thinking", "redacted_thinking")
