"""Labels as plain text, from the markup that each format allows in them."""

import html
import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_BLOCK_TAGS = (
    "br|p|div|li|ul|ol|dl|dt|dd|tr|table|caption|h[1-6]|hr|pre|blockquote|center|section|article|header|footer"
    "|main|nav|aside|address|figure|figcaption|details|summary"
)
_INLINE_TAGS = (
    "a|b|i|u|s|em|strong|span|font|code|kbd|tt|small|big|sub|sup|del|ins|strike|mark|img|tbody|thead|td|th|abbr|nobr"
)
_BLOCK = re.compile(_BLOCK_TAGS)
_FORMATTING = re.compile(f"{_BLOCK_TAGS}|{_INLINE_TAGS}")
# As in a browser, "<" and a letter start a tag, and one that lacks its ">" runs to the end of the label.
_TAG = re.compile(
    r"""<!--.*?(?:-->|$)|<(?P<end>/?)(?P<name>[A-Za-z][^\s/>]*+)(?:=\s*+"[^"]*+"|=\s*+'[^']*+'|[^>])*+>?"""
    r"|<[!?/][^>]*+>?",
    re.S,
)
_HIDING = re.compile(
    r"""<(?:style|script|title|template|textarea|iframe|noscript)(?![^\s/>])|.*["';\s]"""
    r"(?:display: ?none|visibility: ?hidden|font-size: ?0(?:px)?[;\"'])",
    re.I | re.S,
)
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|\w{2,32});")
_MIXED = re.compile(rf"(?P<entity>{_ENTITY.pattern})|</?(?P<name>[A-Za-z]\w*+)(?:\s[^<>]*+)?/?>|[<&]")
_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u200b\ufeff\ufffe\uffff\ud800-\udfff]")
_QUOTED = re.compile(r'"([^"]*)"|[“„]([^“”]*)[”“]')


def tidy(text: str) -> str:
    """Without control characters, blank lines or runs of spaces."""
    lines = (" ".join(line.split()) for line in _UNPRINTABLE.sub("", text).split("\n"))
    return "\n".join(filter(None, lines))


def unquote(text: str) -> str:
    quoted = _QUOTED.fullmatch(text.strip())
    return quoted[quoted.lastindex or 0] if quoted else text.strip()


def has_autocorrected_quotes(text: str) -> bool:
    """Whether a word processor curled this text's quotes. In Chinese, curly ones are ordinary punctuation."""
    chinese = re.search("[一-鿿]", text) and not re.search("[ぁ-ヿ가-힣]", text)
    return '"' not in text and not chinese


def unescape(text: str) -> str:
    # html.unescape alone also takes entities with no semicolon, and so would mangle "?a=1&copy=2".
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def from_html(markup: str) -> str:
    """The text that a browser shows of a label that is HTML throughout."""
    shown, start = [], 0
    hidden: list[str] = []
    for tag in _TAG.finditer(markup):
        name = (tag["name"] or "").lower()
        if not hidden:
            shown += [html.unescape(markup[start : tag.start()]), "\n" if _BLOCK.fullmatch(name) else ""]
            shown += " " * (name in ("td", "th"))
            hidden = [name] if _HIDING.match(tag[0]) and name not in ("", "br", "hr", "img") else []
        elif name == hidden[0]:
            hidden = hidden[:-1] if tag["end"] else [*hidden[:20], name]
        start = tag.end()
    return tidy("".join(shown) + ("" if hidden else html.unescape(markup[start:])))


def stray_tags(text: str) -> list[str]:
    """What a browser takes for a tag although it formats nothing, such as the `<T>` of `List<T>`."""
    return [tag[0] for tag in _TAG.finditer(text) if tag["name"] and not _formats(tag)]


def from_mixed(text: str) -> str:
    """The text of a label in which formatting tags may occur. Anything else, such as `List<T>`, stays."""
    return from_html(_MIXED.sub(_as_html, text))


def _formats(tag: re.Match[str]) -> bool:
    # A lone capital is a type parameter, as in Map<S>, unless the label also closes it.
    parameter = len(tag[0]) == 3 and tag[0].isupper() and tag["name"] not in _closed_capitals(tag.string)
    return tag[0].endswith(">") and bool(_FORMATTING.fullmatch(tag["name"].lower())) and not parameter


@lru_cache(maxsize=1)
def _closed_capitals(text: str) -> set[str]:
    return set(re.findall(r"</([A-Z])>", text))


def _as_html(found: re.Match[str]) -> str:
    return found[0] if found["entity"] or (found["name"] and _formats(found)) else html.escape(found[0])


def emphasis_as_html(markdown: str) -> str:
    if "*" not in markdown and "_" not in markdown:
        return markdown
    tokens = _emphasis_parser().parseInline(markdown)[0].children or []
    return "".join(f"<{'/' * (token.nesting < 0)}{token.tag}>" if token.nesting else token.content for token in tokens)


@cache
def _emphasis_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("zero").enable(["emphasis", "escape"])


def title(line: str) -> str:
    """A line of text above a diagram, without the marks that make it a heading."""
    return tidy(unquote(re.sub(r"(?i)^(?:#+|(?:title|タイトル|제목)\s*[:：])", "", line.strip()).strip(" \t*:：")))
