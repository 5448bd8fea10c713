"""Splits a message into clauses, and each clause into the roles that its words play and the topic that is left."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from workyard.orchestrator.chat import lexicon

_ID = re.compile(r"(?<![a-z0-9-])[0-9a-f]{4,8}(?:-[0-9a-f]{1,12}){0,4}(?![a-z0-9])")
_HANGUL, _JAPANESE = re.compile("[가-힣ㄱ-ㅣ]"), re.compile("[ぁ-ー一-鿿]")
_ENGLISH = re.compile(r"\b(?:the|an?|to|of|is|in|into|what|how|please|draw|translate|cancel|status)\b")


@dataclass(frozen=True)
class Clause:
    roles: dict[str, int]
    """Where each role first appears."""
    topic: tuple[str, ...]
    ids: tuple[str, ...]
    names_a_job: bool
    wonders: bool
    """It is a question, and not a polite request."""
    kana_only: bool
    """It says something, but all in hiragana, where we cannot tell a topic from grammar."""

    def has(self, *roles: str) -> bool:
        return any(role in self.roles for role in roles)


def fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'")


def language_of(text: str, default: str) -> str:
    """`default` is for a message with no words, such as an id or a number."""
    text = _ID.sub(" ", lexicon.QUOTED.sub(" ", fold(text)))
    counts = {
        "ko": len(_HANGUL.findall(text)),
        "ja": len(_JAPANESE.findall(text)),
        # Names and code are in Latin letters in any language, so only English's own small words count.
        "en": 3 * len(_ENGLISH.findall(text)) + 0.5 * bool(re.search("[a-z]{2}", text)),
    }
    return max(counts, key=lambda name: counts[name]) if any(counts.values()) else default


def topic_of(text: str) -> tuple[str, ...]:
    words = [w for w in lexicon.WORD.findall(text) if w not in lexicon.ENGLISH_GRAMMAR]
    return tuple(lexicon.KOREAN_ENDING.sub("", word) for word in words if not lexicon.GRAMMAR.fullmatch(word))


def split(text: str, job_ids: Sequence[str]) -> list[Clause]:
    # What is quoted is talked about, never obeyed, so it is all topic.
    quotes: list[str] = []

    def set_aside(match: re.Match[str]) -> str:
        if _ID.fullmatch(match[0][1:-1]):
            return match[0][1:-1]
        quotes.append(match[0])
        return "\0"

    text = lexicon.QUOTED.sub(set_aside, fold(text).replace("\0", ""))
    for pattern, expansion in lexicon.CONTRACTIONS.items():
        text = re.sub(pattern, expansion, text)
    clauses, start = [], 0
    for end in lexicon.CLAUSE_END.finditer(text + "\n"):
        words, start = " ".join(text[start : end.start()].split()).strip("~ "), end.end()
        if words:
            quoted = [quotes.pop(0) for _ in range(words.count("\0"))]
            clauses.append(_read(words, " ".join(quoted), "?" in end[0], job_ids))
    return clauses


def _read(text: str, quoted: str, question: bool, job_ids: Sequence[str]) -> Clause:
    ids = tuple(word for word in _ID.findall(text) if _is_id(word, job_ids))
    rest = _ID.sub(lambda match: _blank(match) if match[0] in ids else match[0], text)
    roles: dict[str, int] = {}
    for role, pattern in lexicon.ROLES.items():
        # Each role sees the whole clause, but cannot begin in what an earlier one has taken.
        for match in pattern.finditer(text):
            if rest[match.start()] == text[match.start()]:
                roles.setdefault(role, match.start())
                rest = rest[: match.start()] + _blank(match) + rest[match.end() :]
    wonders = question and not lexicon.POLITE_QUESTION.search(text)
    kana_only = not roles and bool(re.fullmatch("[ぁ-ゖー ]{6,}", text))
    return Clause(roles, topic_of(f"{rest} {quoted}"), ids, bool(lexicon.NAMED_JOB.search(text)), wonders, kana_only)


def _is_id(word: str, job_ids: Sequence[str]) -> bool:
    """Words such as "face" and numbers such as 2025 are hexadecimal too."""
    if any(job_id.startswith(word) for job_id in job_ids):
        return len(word) >= 6 or not word.isalpha()
    return len(word.partition("-")[0]) == 8 or (word.isalnum() and not word.isalpha() and not word.isdigit())


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])
