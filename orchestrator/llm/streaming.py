"""A reply that comes in pieces, put together as it would have come whole."""

import json
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

from workyard.orchestrator.llm.prompts import without_thinking

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage

OnText: TypeAlias = Callable[[str], None]
BROKEN_OFF = "the reply broke off before its end"
_SAID_ONCE = ("role", "id", "type", "format", "index")


class Visible:
    """Passes a reply's text on, without the thinking that some models write first, or the space around it."""

    def __init__(self, write: OnText, take_back: Callable[[], None]) -> None:
        self._write, self._take_back, self._held, self._begun = write, take_back, "", False

    def begin_again(self) -> None:
        if self._begun:
            self._take_back()
        self._held, self._begun = "", False

    def __call__(self, piece: str) -> None:
        self._held += piece
        if not self._begun:
            opening = self._held.lstrip()
            if "<think>".startswith(opening) or (opening.startswith("<think>") and "</think>" not in opening):
                return
            if not without_thinking(opening):
                return
            self._begun, self._held = True, opening.rpartition("</think>")[2].lstrip()
        if text := self._held.rstrip():
            self._write(text)
            self._held = self._held[len(text) :]


def completion_of(chunks: Iterable[dict[str, Any]], on_text: OnText) -> dict[str, Any]:
    """OpenAI's protocol. LangChain would drop what other servers add to it, and mend JSON that is cut off."""
    completion: dict[str, Any] = {}
    choice: dict[str, Any] = {"index": 0, "message": {"role": "assistant", "content": ""}}
    counted = False
    for chunk in chunks:
        counted = bool(chunk.get("usage") and not chunk.get("choices"))  # that comes last, so nothing is missing
        completion |= {name: value for name, value in chunk.items() if value is not None}
        for part in (chunk.get("choices") or ())[:1]:
            _add(choice["message"], delta := part.get("delta") or {})
            choice["finish_reason"] = part.get("finish_reason") or choice.get("finish_reason")
            if isinstance(delta.get("content"), str):
                on_text(delta["content"])
    if not (choice.get("finish_reason") or counted):
        raise ConnectionError(BROKEN_OFF)
    return completion | {"choices": [choice]}


def _add(whole: dict[str, Any], piece: dict[str, Any]) -> None:
    for name, value in piece.items():
        known = whole.get(name)
        if value is None or (name in _SAID_ONCE and known not in (None, "")) or (name == "name" and value == known):
            continue
        if isinstance(value, list):
            for item in value:
                _add_item(whole.setdefault(name, []), item)
        elif isinstance(value, dict) and isinstance(known, dict):
            _add(known, value)
        else:
            whole[name] = known + value if isinstance(known, str) and isinstance(value, str) else value


def _add_item(items: list[Any], item: Any) -> None:
    """Some servers give every call the index 0, or none, and tell them apart by their ids."""

    def continues(earlier: dict[str, Any]) -> bool:
        return earlier.get("index") == item.get("index") and item.get("id") in (None, "", earlier.get("id"))

    if isinstance(item, dict) and (earlier := next(filter(continues, reversed(items)), None)) is not None:
        _add(earlier, item)
    else:
        items.append(item)


def reply_of(chunks: Iterable[Any], on_text: OnText) -> "AIMessage":
    """Any other provider, through LangChain."""
    from langchain_core.messages import AIMessage, message_chunk_to_message

    whole = None
    for chunk in chunks:
        whole = chunk if whole is None else whole + chunk
        on_text(chunk.text)
    facts = whole.response_metadata if whole else {}
    if whole is None or not any(map(facts.get, ("finish_reason", "stop_reason", "stopReason", "done_reason"))):
        raise ConnectionError(BROKEN_OFF)
    reply = message_chunk_to_message(whole)
    assert isinstance(reply, AIMessage)
    broken = {piece["id"]: piece for piece in getattr(whole, "tool_call_chunks", ()) if not is_json(piece["args"])}
    mended = [call for call in reply.tool_calls if call["id"] in broken]
    reply.tool_calls = [call for call in reply.tool_calls if call not in mended]
    for call in mended:
        unread = broken[call["id"]]["args"]
        reply.invalid_tool_calls.append(
            {"type": "invalid_tool_call", "id": call["id"], "name": call["name"], "args": unread, "error": None}
        )
    return reply


def is_json(text: str | None) -> bool:
    try:
        json.loads(text or "{}")
    except ValueError:
        return False
    return True
