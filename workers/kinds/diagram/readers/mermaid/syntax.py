"""What Mermaid's diagram types share: comments, labels, YAML, and syntax errors that name their line."""

import re
from html.entities import html5

import yaml
from lark import Lark, Token, Tree, UnexpectedInput, UnexpectedToken

from workyard.workers.kinds.diagram.readers import labels
from workyard.workers.kinds.diagram.readers.origin import Origin, excerpt

Statement = Tree[Token]

_COMMENT = re.compile(r"%%\{(?:(?!\}%%|%%\{).)*+\}%%|^[^\S\n]*+%%[^\n]*+", re.S | re.M)
_ENTITY_CODE = re.compile(r"(?<!&)#(\w{1,32});")
ICON = re.compile(r"\bfa[bklrs]?:fa-[\w-]+")
_CLOSERS = {"[": "]", "(": ")", "{": "}", "|": "|"}


def parse(parser: Lark, text: str, origin: Origin) -> list[Statement]:
    text = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text).rstrip()
    try:
        return [child for child in parser.parse(text + "\n").children if isinstance(child, Tree)]
    except UnexpectedInput as error:
        ended = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        position = len(text) if ended else min(error.pos_in_stream or 0, len(text))
        start = text.rfind("\n", 0, position) + 1
        before, rest = text[start:position], text[position:].partition("\n")[0].strip()
        problem = f"{_problem(rest)} in `{excerpt(before[-50:] + text[position:].partition(chr(10))[0])}`."
        raise origin.syntax_error(text.count("\n", 0, position) + 1, problem) from None


def _problem(rest: str) -> str:
    if not rest:
        return "something is missing at the end of the line"
    opener = rest.removeprefix("@")[:1]
    if opener in _CLOSERS and rest.count('"') % 2:
        return "a quotation mark is never closed"
    if opener in _CLOSERS and (rest.count(opener) > rest.count(_CLOSERS[opener]) or rest.count("|") == 1):
        return f'"{opener}" is never closed'
    return f'"{excerpt(rest.split()[0], 20)}" is not expected'


def tokens(statement: Statement) -> list[Token]:
    return [child for child in statement.children if isinstance(child, Token)]


def label(text: str, *, markdown: bool = False) -> str:
    """The words of a label, without its quotes, markup and icons."""
    if len(text) > 1 and text[0] == text[-1] == "`":
        text, markdown = text[1:-1], True
    text = ICON.sub("", _ENTITY_CODE.sub(_as_html_entity, text)).replace("\\n", "\n")
    return labels.from_mixed(labels.without_emphasis(text) if markdown else text)


def _as_html_entity(code: re.Match[str]) -> str:
    if code[1].isdecimal():
        return f"&#{code[1]};"
    return f"&{code[1]};" if f"{code[1]};" in html5 else code[0]


def settings(text: str) -> dict[str, str] | None:
    """The plain values of a YAML mapping, or None if `text` is not one."""
    try:
        found = yaml.load(text, yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        return None
    return {key: value for key, value in found.items() if isinstance(value, str)} if isinstance(found, dict) else None
