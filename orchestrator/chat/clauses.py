"""Splits a message into clauses, and each clause into the roles that its words play and the topic that is left."""

import functools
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
    text: str
    roles: dict[str, int]
    """Where each role first appears."""
    topic: tuple[str, ...]
    ids: tuple[str, ...]
    place: int | None
    """As in "the second one" or "job 2"."""
    names_a_job: bool
    spare: str
    """The words that are neither a role nor the topic."""
    wonders: bool
    """It is a question, and not a polite request."""
    kana_only: bool
    """It says something, but all in hiragana, where we cannot tell a topic from grammar."""

    def has(self, *roles: str) -> bool:
        return any(role in self.roles for role in roles)

    @property
    def plain(self) -> bool:
        """None of its spare words can change what a command means."""
        return not re.search(r"\w", lexicon.PLAIN.sub(" ", self.spare))

    @property
    def bare(self) -> bool:
        """It is no sentence, only a choice such as "the second one"."""
        return not re.search(r"\w", lexicon.BARE.sub(" ", self.spare))

    @property
    def points(self) -> bool:
        return self.has("last", "that") or self.place is not None

    @property
    def is_about_jobs(self) -> bool:
        """Even if its topic describes none of them."""
        by_id = any(not word.isdigit() for word in self.ids)  # unlike "order 12345678"
        by_noun = self.has("job") and (self.has("last") or all(word.isdigit() for word in self.topic))
        return not self.topic or by_id or by_noun or self.names_a_job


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
    text = re.sub(r"\b[a-z]{5,7}\b", lambda match: _corrected(match[0]), text)
    clauses, start = [], 0
    for end in lexicon.CLAUSE_END.finditer(text + "\n"):
        words, start = " ".join(text[start : end.start()].split()).strip("~ "), end.end()
        if words:
            quoted = [quotes.pop(0) for _ in range(words.count("\0"))]
            clauses.append(_read(words, " ".join(quoted), "?" in end[0], job_ids))
    return clauses


def _corrected(word: str) -> str:
    """Only for letters that changed places: a wrong or missing one often makes another word, such as "cancer"."""
    fits = (known for known in lexicon.OFTEN_MISTYPED if known[0] == word[0] and sorted(known) == sorted(word))
    return next(fits, word)


def _read(text: str, quoted: str, question: bool, job_ids: Sequence[str]) -> Clause:
    ids = tuple(word for word in _ID.findall(text) if _is_id(word, job_ids))
    rest = _ID.sub(lambda match: _blank(match) if match[0] in ids else match[0], text)
    number = lexicon.NUMBERED.search(rest)
    rest = lexicon.NUMBERED.sub(_blank, rest, count=1)
    roles: dict[str, int] = {}
    for role, pattern in lexicon.ROLES.items():
        # Each role sees the whole clause, but cannot begin in what an earlier one has taken.
        for match in pattern.finditer(text):
            first = slice(match.start(), match.start() + 1)  # an ending such as 면 can match nothing, at the very end
            if rest[first] == text[first]:
                roles.setdefault(role, match.start())
                rest = rest[: match.start()] + _blank(match) + rest[match.end() :]
    topic = topic_of(f"{rest} {quoted}")
    return Clause(
        text=text,
        roles=roles,
        topic=tuple(word for word in topic if not ("jobs" in roles and word.isdigit())),  # "my last 5 jobs"
        ids=ids,
        place=int(number[1]) if number else next((n for n in lexicon.ORDINALS if f"nth_{n}" in roles), None),
        names_a_job=bool(lexicon.NAMED_JOB.search(text)),
        spare=functools.reduce(lambda left, word: left.replace(word, " ", 1), topic, rest),
        wonders=question and not lexicon.POLITE_QUESTION.search(text),
        kana_only=not roles and bool(re.fullmatch("[ぁ-ゖー ]{6,}", text)),
    )


def _is_id(word: str, job_ids: Sequence[str]) -> bool:
    """Words such as "face" and numbers such as 2025 are hexadecimal too."""
    if any(job_id.startswith(word) for job_id in job_ids):
        return len(word) >= 6 or not word.isalpha()
    return len(word.partition("-")[0]) == 8 or (word.isalnum() and not word.isalpha() and not word.isdigit())


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])
