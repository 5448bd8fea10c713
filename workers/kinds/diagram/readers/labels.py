"""Labels as plain text, from the markup that each format allows in them."""

import html
import re
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_BLOCK_TAGS = "br|p|div|li|ul|ol|tr|table|h[1-6]|hr|pre|blockquote|center"
_CELL_TAGS = "td|th"
_INLINE_TAGS = (
    "a|b|i|u|s|em|strong|span|font|code|kbd|tt|small|big|sub|sup|del|ins|strike|mark|img|tbody|thead|abbr|nobr"
)
_ATTRIBUTES = r"(?:\s[^<>]*+)?/?>"
_BREAK = re.compile(rf"</?(?:{_BLOCK_TAGS}){_ATTRIBUTES}", re.I)
_CELL = re.compile(rf"</?(?:{_CELL_TAGS}){_ATTRIBUTES}", re.I)
# A lone capital is a type parameter, as in Map<S>, unless the label also closes it.
_KNOWN_TAG = re.compile(rf"</?({_INLINE_TAGS}){_ATTRIBUTES}", re.I)
_ANY_TAG = re.compile(r"""<[/!?]?[A-Za-z-](?:="[^"<]*+"|[^<>])*+>""")
_UNSHOWN = re.compile(r"<!--.*?(?:-->|$)|<(style|script)\b.*?(?:</\1>|$)", re.I | re.S)
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|\w{2,32});")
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
    """The text of a label that is HTML throughout."""
    markup = _CELL.sub(" ", _BREAK.sub("\n", _UNSHOWN.sub("", markup)))
    return tidy(unescape(_ANY_TAG.sub("", markup)))


def from_mixed(text: str) -> str:
    """The text of a label in which formatting tags may occur. Anything else, such as `List<T>`, stays."""
    closed = set(re.findall(r"</([A-Z])>", text))

    def drop(tag: re.Match[str]) -> str:
        return tag[0] if len(tag[0]) == 3 and tag[1].isupper() and tag[1] not in closed else ""

    return tidy(unescape(_KNOWN_TAG.sub(drop, _CELL.sub(" ", _BREAK.sub("\n", text)))))


def without_emphasis(markdown: str) -> str:
    if "*" not in markdown and "_" not in markdown:
        return markdown
    return "".join(token.content for token in _emphasis_parser().parseInline(markdown)[0].children or [])


@cache
def _emphasis_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("zero").enable(["emphasis", "escape"])


def title(line: str) -> str:
    """A line of text above a diagram, without the marks that make it a heading."""
    return tidy(unquote(re.sub(r"(?i)^(?:#+|(?:title|タイトル|제목)\s*[:：])", "", line.strip()).strip(" \t*:：")))
