"""Text on its way into a prompt, and JSON on its way out of a reply."""

import json
import re
from html import escape
from typing import Any

_THINKING = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
_OBJECT_START = re.compile(r'\{\s*["}]')


def tagged(tag: str, text: str, /, **attributes: object) -> str:
    """Put text from a user or a tool inside a tag that it cannot close."""
    shown = "".join(f' {name}="{escape(str(value))}"' for name, value in attributes.items())
    return f"<{tag}{shown}>{escape(text, quote=False)}</{tag}>"


def estimate_tokens(text: str) -> int:
    """On the high side for prose, as tokenizers differ. Counting bytes allows for scripts such as Hangul."""
    return len(text.encode(errors="replace")) // 3 + 1


def cut(text: str, tokens: int) -> str:
    """Keep the start of a long text, with a mark that tells a model how much it has not seen."""
    kept = text.encode(errors="replace")[: 3 * tokens].decode(errors="ignore")
    return kept if len(kept) == len(text) else f"{kept}\n[cut: {len(text) - len(kept):,} more characters]"


def without_thinking(text: str) -> str:
    return _THINKING.sub("", text).strip()


def find_json(text: str) -> Any:
    """The reply as JSON, or else its first object, since models wrap theirs in fences and remarks."""
    try:
        return json.loads(text, strict=False)
    except ValueError:
        if not (start := _OBJECT_START.search(text)):
            raise
        return json.JSONDecoder(strict=False).raw_decode(text, start.start())[0]
