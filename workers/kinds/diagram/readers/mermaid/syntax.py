"""What Mermaid's diagram types share: comments, labels, YAML, and syntax errors that name their line."""

import re
from functools import cache
from html.entities import html5

import yaml
from lark import Lark, Token, Tree, UnexpectedInput, UnexpectedToken

from workyard.workers.kinds.diagram.readers import labels
from workyard.workers.kinds.diagram.readers.origin import Origin, excerpt

Statement = Tree[Token]

_COMMENT = re.compile(r"%%\{(?:(?!\}%%|%%\{).)*+\}%%|^[^\S\n]*+%%[^\n]*+", re.S | re.M)
_ENTITY_CODE = re.compile(r"(?<!&)#(\w{1,32});")
ICON = re.compile(r"\bfa[bklrs]?:fa-[\w-]+")
_BARE = re.compile(r"[\w()]*")
_TILDE = re.compile(r"(?<=.)~(?=([\w(?*])?)")
_BREAK = re.compile(r"<br ?/?>", re.I)
_CLOSERS = {"[": "]", "(": ")", "{": "}", "|": "|"}


@cache
def _parser(grammar: str) -> Lark:
    return Lark(grammar, parser="lalr")


def parse(grammar: str, text: str, origin: Origin) -> list[Statement]:
    text = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text).rstrip()
    try:
        return [child for child in _parser(grammar).parse(text + "\n").children if isinstance(child, Tree)]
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


def branches(statement: Statement) -> list[Statement]:
    return [child for child in statement.children if isinstance(child, Tree)]


def part(statement: Statement, kind: str) -> str:
    return next((token.strip() for token in tokens(statement) if token.type == kind), "")


def markup(text: str, *, markdown: bool = False) -> str:
    """A label as HTML, without its icons."""
    if len(text) > 1 and text[0] == text[-1] == "`":
        text, markdown = text[1:-1], True
    text = ICON.sub("", _ENTITY_CODE.sub(_as_html_entity, text)).replace("\\n", "\n")
    return labels.emphasis_as_html(text) if markdown else text


def code(text: str) -> str:
    """A member or a type as it is written, but with `List~int~` as `List<int>`."""
    if _BARE.fullmatch(text):
        return text
    left, depth = text.count("~", 1), 0

    def bracket(tilde: re.Match[str]) -> str:
        nonlocal left, depth
        left -= 1
        opens = left > depth and (not depth or bool(tilde[1]))
        if not (opens or depth):
            return "~"
        depth += 1 if opens else -1
        return "<" if opens else ">"

    text = _TILDE.sub(bracket, text)
    return labels.tidy(labels.unescape(_BREAK.sub("\n", _ENTITY_CODE.sub(_as_html_entity, text))))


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
