"""Read plain English sentences by rules. A sentence counts only if every word of it is accounted for."""

import re
from dataclasses import dataclass, field
from itertools import product

from workyard.workers.kinds.diagram.manifests.manifest import Edge
from workyard.workers.kinds.diagram.readers.plain.sketch import Sketch, usual_shape

# The object of these is the other end: "calls the API".
_DIRECT = (
    "access alert ask call consume control feed hit index invoke manage monitor notify open ping poll protect query"
    " reach read scrape serve tell trigger update use validate visit watch"
)
# These reach the other end through a preposition, and their object is what is carried: "sends mail to the relay".
_CARRYING = (
    "authenticate cache collect communicate connect deliver depend deploy download emit enqueue export fetch flow"
    " forward get go integrate interact lead listen load log pass persist point post proxy publish pull push put"
    " receive redirect rely replicate reply report respond return route save send show store stream submit subscribe"
    " sync talk upload write"
)
_MUTUAL = ("authenticate", "communicate", "connect", "integrate", "interact", "sync", "talk")
_HOLDING = "contain include host hold comprise consist"
_BEING = "run sit live reside"


def _third_person(verb: str) -> str:
    return re.sub(r"(?<=[^aeiou])y$", "ie", verb) + ("es" if verb.endswith(("s", "x", "sh", "ch", "o")) else "s")


_PLURAL = {verb: kind for kind in (_DIRECT, _CARRYING, _HOLDING, _BEING) for verb in kind.split()} | {"are": _BEING}
_SINGULAR = {_third_person(verb): kind for verb, kind in _PLURAL.items() if verb != "are"} | {"is": _BEING}
_ARTICLES = {"the", "a", "an", "our", "its", "their", "both", "one"}
_JOINERS = {",", ";", "and", "then", "which", "while"}
_PREPOSITIONS = {"to", "into", "onto", "from", "in", "on", "through", "with", "against", "via"}
_MANNERS = {"over", "via", "using", "with", "for", "through", "about", "that", "every", "on"}
_NOT_IN_A_NAME = {
    *(_ARTICLES | _JOINERS | _PREPOSITIONS | _MANNERS),
    *re.findall(
        r"\w+",
        "not no never nor or but if when unless until because so after before it they them we us you i he she this"
        " these those there here is are was were be been has have had do does did can cannot could may might must"
        " shall should will would also only all some any everything nothing nobody none neither either other itself"
        " by at as of than each own"
        " who what where how except without instead between inside within behind under up back again always sometimes"
        " once twice too later now today well",
    ),
}
_OPENING = re.compile(r"(?i)^(?:first|then|next|finally|also|and|after that|in turn|(?:on|in) \w+(?=:))\b[,:]? ")
_LONGEST_SENTENCE = 80


@dataclass
class _Facts:
    names: list[str] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    members: list[tuple[str, str]] = field(default_factory=list)


class _NotUnderstood(Exception):
    pass


def sentences(text: str) -> list[str]:
    return [part.strip() for part in re.split(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.) |(?<=[。！])", text) if part.strip()]


def read_sentence(sentence: str, sketch: Sketch) -> bool:
    """Add what the sentence says to the sketch. False if the rules do not cover it."""
    words = re.findall(r'"[^"]*+"|“[^“”]*+”|\([^()]*+\)|[,;]|[^\s,;]++', _OPENING.sub("", sentence).rstrip(".!"))
    if len(words) > _LONGEST_SENTENCE or sentence.endswith("?"):
        return False
    try:
        facts = _Sentence(words, sketch).read()
    except _NotUnderstood:
        return False
    for _, group in facts.members:
        sketch.group(group)
    for name in facts.names:
        sketch.node(name)
    for edge in facts.edges:
        sketch.connect(edge)
    placed = [sketch.put(sketch.node(member), sketch.group(group)) for member, group in facts.members]
    return all(placed)


def _verb_kind(word: str) -> str | None:
    # "Reports" is a name, but "PUTs" is a verb.
    spelling = word.lower() if re.fullmatch(r"[A-Z]{3,}s", word) else word
    return _SINGULAR.get(spelling) or _PLURAL.get(spelling)


class _Sentence:
    def __init__(self, words: list[str], sketch: Sketch) -> None:
        self.words, self.sketch, self.facts = words, sketch, _Facts()

    def read(self) -> _Facts:
        verbs = self._verbs()
        if not verbs:
            raise _NotUnderstood
        subjects = self._names(self.words[: verbs[0]])
        shared: list[str] = []
        for at, end in zip(verbs, [*verbs[1:], len(self.words)], strict=True):
            complement, joiners, subject = self._divide(self.words[at + 1 : end], last=end == len(self.words))
            if joiners == ["and"] and not subject and set(complement) <= _PREPOSITIONS:
                shared.append(self.words[at])  # "reads from and writes to the cache"
                continue
            objects = self._clause(subjects, self.words[at], complement, shared)
            subjects = objects if "which" in joiners else self._names(subject) if subject else subjects
            shared = []
        return self.facts

    def _verbs(self) -> list[int]:
        """Many verbs are nouns too, so a word is one only where a verb can stand."""
        found: list[int] = []
        for at, word in enumerate(self.words[1:-1], 1):
            before, since = self.words[at - 1], self.words[found[-1] + 1 if found else 0 : at]
            if not _verb_kind(word) or (before != "A" and before.lower() in _ARTICLES | _PREPOSITIONS | _MANNERS):
                continue
            if (found and not _JOINERS & set(since)) or self._leads_on(at + 1):
                continue
            plural = before.endswith("s") or "and" in since or before in _JOINERS
            after_singular = before in _JOINERS and bool(found) and self.words[found[-1]] in _SINGULAR
            if word not in _PLURAL or (plural and not after_singular):
                found.append(at)
        return found

    def _leads_on(self, at: int) -> bool:
        """Whether the word at `at` is a verb with an object, as "calls" is in "the Orders store calls the API"."""
        following = set(self.words[at + 1 : at + 2]) - _PREPOSITIONS - _JOINERS - _MANNERS
        return self.words[at] in _SINGULAR and bool(following)

    def _divide(self, words: list[str], *, last: bool) -> tuple[list[str], list[str], list[str]]:
        """The words between two verbs: the first one's complement, the joining words, and the second one's subject."""
        if last:
            return words, [], []
        joints = [at for at, word in enumerate(words) if word in _JOINERS]
        strong = [at for at in joints if words[at] not in (",", "and") or words[at - 1 : at + 1] == [",", "and"]]
        end = joints[-1] if joints[-1] == len(words) - 1 or not strong else strong[-1]
        start = end
        while start - 1 in joints:
            start -= 1
        return words[:start], words[start : end + 1], words[end + 1 :]

    def _clause(self, subjects: list[str], verb: str, words: list[str], shared: list[str]) -> list[str]:
        kind, phrase = _verb_kind(verb), " ".join(words)
        if kind == _HOLDING:
            objects = self._names(words[1:] if words[:1] == ["of"] else words, objects=True)
            if len(subjects) > 1 or shared:
                raise _NotUnderstood
            self.facts.members += product(objects, subjects)
            return objects
        if kind == _BEING:
            return self._being(subjects, phrase)
        targets, carried, manner, preposition = self._complement(words, direct=kind == _DIRECT, verb=verb)
        carried = [word for word in carried if word.lower() not in _ARTICLES]
        action = [] if carried and self.sketch.draft.type == "sequence" else [" and ".join([*shared, verb])]
        inbound = verb.startswith("receive") and preposition == "from"
        self._connect(*((targets, subjects) if inbound else (subjects, targets)), " ".join(action + carried + manner))
        return targets

    def _complement(self, words: list[str], *, direct: bool, verb: str) -> tuple[list[str], list[str], list[str], str]:
        """The other ends, what is carried to them, the manner ("over HTTPS"), and the preposition."""
        at = next((at for at, word in enumerate(words) if word in _PREPOSITIONS | _MANNERS), len(words))
        preposition = words[at] if at < len(words) else ""
        takes_from = preposition == "from" and verb.startswith(("read", "consume", "scrape", "quer", "poll"))
        if direct and at and not takes_from:
            carried, rest, preposition = [], words, ""
        elif preposition in _PREPOSITIONS and (preposition != "with" or verb.startswith(_MUTUAL)):
            carried, rest = words[:at], words[at + 1 :]
        else:
            raise _NotUnderstood
        end = next((at for at, word in enumerate(rest) if word in _MANNERS), len(rest))
        manner = rest[end:]
        if len(carried) > 5 or len(manner) > 6 or _JOINERS & set(manner):
            raise _NotUnderstood
        # These bring in a third party or a clause, and not a protocol, a purpose or a message.
        message = manner[:1] == ["that"] and verb.startswith(("tell", "notif", "alert"))
        named = _ARTICLES & set(manner) and manner[0] not in ("for", "about")
        if not message and (named or {"through", "that"} & set(manner)):
            raise _NotUnderstood
        if {word.lower() for word in carried} & (_NOT_IN_A_NAME - _ARTICLES - {"and", "it", "them", "back", "all"}):
            raise _NotUnderstood
        return self._names(rest[:end], objects=True), carried, manner, preposition

    def _being(self, subjects: list[str], phrase: str) -> list[str]:
        found = re.fullmatch(
            r"(?:(?P<front>in front of)|(?P<behind>behind)|(?P<done>[a-z]+(?:ed|en)|read|fed) by"
            r"|(?P<linked>connected) to|(?:(?:deployed|hosted|located) )?(?:in|inside(?: of)?|within|on|part of))"
            r" (?P<rest>.+)",
            phrase,
        )
        if not found:
            raise _NotUnderstood
        objects = self._names(found["rest"].split(), objects=True)
        if found["front"] or found["linked"]:
            self._connect(subjects, objects, "")
        elif found["behind"] or found["done"]:
            self._connect(objects, subjects, found["done"] or "")
        elif len(objects) == 1:
            self.facts.members += product(subjects, objects)
        else:
            raise _NotUnderstood
        return objects

    def _connect(self, sources: list[str], targets: list[str], label: str) -> None:
        self.facts.edges += [Edge(source=s, target=t, label=label) for s, t in product(sources, targets)]

    def _names(self, words: list[str], *, objects: bool = False) -> list[str]:
        phrases: list[list[str]] = [[]]
        for word in words:
            if word in (",", "and"):
                phrases.append([])
            else:
                phrases[-1].append(word)
        if objects and not all(map(self._is_a_part, filter(None, phrases))):
            raise _NotUnderstood
        names = [self._name(phrase) for phrase in phrases if phrase]
        if not names:
            raise _NotUnderstood
        self.facts.names += names
        return names

    def _is_a_part(self, words: list[str]) -> bool:
        """Bare words may be what is handled ("validates tokens"), or a verb that we lack ("and emails Sam")."""
        first, name = words[0], " ".join(words)
        if first in _ARTICLES or not (first.isalpha() and first.islower()) or self.sketch.knows(name):
            return True
        return usual_shape(name) != "box" if len(words) == 1 and first.endswith("s") else len(words) == 1

    def _name(self, words: list[str]) -> str:
        definite = False
        while len(words) > 1 and words[0].lower() in _ARTICLES:
            definite, words = words[0].lower() == "the", words[1:]
        for at, word in enumerate(words):
            # A capital letter alone is a name: "service A".
            functional = word.lower() in _NOT_IN_A_NAME and not word.isupper()
            hidden_verb = 0 < at < len(words) - 1 and re.fullmatch(r"[a-z]+(?:(?<![sui])s|ing|ed)", word)
            functional |= at > 0 and word in ("first", "next", "last")
            if functional or hidden_verb or re.fullmatch(r"[a-z]{4,}ly|.*n['’]t|.*:|\W+", word) or at == 5:
                raise _NotUnderstood
        name = " ".join(word.strip('"“”') for word in words).strip()
        if not name or name == "I":
            raise _NotUnderstood
        return self.sketch.full_name(name) if definite else name
