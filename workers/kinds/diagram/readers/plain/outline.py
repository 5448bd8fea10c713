"""Read plain text, in which arrows, numbered steps, nested lists and sentences may all be mixed.

Words that could be a sentence are never taken for a name. What the rules cannot account for is quoted as unread.
"""

import re
from itertools import groupby

from workyard.workers.kinds.diagram.readers import labels
from workyard.workers.kinds.diagram.readers.plain import arrows, branches, english, requests
from workyard.workers.kinds.diagram.readers.plain.items import Item, parse_items
from workyard.workers.kinds.diagram.readers.plain.sketch import Sketch, is_plain_name, names_in, word_count
from workyard.workers.kinds.diagram.readers.plain.steps import read_steps
from workyard.workers.kinds.diagram.readers.reading import Draft, Format, Reading

# These head a part of the text, not a group in the diagram.
_SECTION = re.compile(
    r"(?i)(?:connections?|links|edges|arrows|relationships|(?:data )?flows?|steps|components|nodes|groups"
    r"|outside(?: .*)?|接続|フロー|手順|연결|흐름)"
)
_STEPS = re.compile(r"(?i)\b(?:steps|procedure)\b|手順|ステップ|절차|步骤")
_PROCEDURE = re.compile(rf"{_STEPS.pattern}|\b(?:process|flow ?chart|workflow)\b|フロー|순서|流程")
_STRUCTURE = re.compile(r"(?i)(?:architecture(?: diagram)?|アーキテクチャー?図?|構成図?|아키텍처|구성도|架构图?)$")
_HEADING_END = re.compile(r"(?i)(?:flow|pipeline|process|architecture|diagram|フロー|流れ|흐름)[.。]$")
_SENTENCE_END = re.compile(r"[.!。！]$|[.!?] |。")
_THEN = re.compile(r"(?i)(?:^(?:first|next|then|finally|after that),? |,? (?:and )?(?:then|finally) )")
_NARRATED = re.compile(r"(?i)(?:first|next|then|finally|after that|if|otherwise)\b")
_LONGEST_NAME = 8
_LONGEST_TITLE = 12


def read_outline(text: str, draft: Draft) -> Reading:
    outline = _Outline(draft, "".join(re.findall("[ぁ-ヿ]", text)[:1]))
    outline.read(outline.take_title(_without_courtesies(parse_items(text, draft))), None)
    return outline.finish(len("".join(text.split())))


def _without_courtesies(roots: list[Item]) -> list[Item]:
    if len(roots) > 1 and roots[-1].kind == "text" and not roots[-1].children:
        last = roots[-1].text
        if requests.is_thanks(last) or (not arrows.has_arrow(last) and requests.title_of_closing(last) == ""):
            return roots[:-1]
    return roots


def _is_name(text: str, longest: int = _LONGEST_NAME) -> bool:
    return text != "" and word_count(text) <= longest and len(text) <= 100 and not _SENTENCE_END.search(text)


def _mentions(text: str, name: str) -> bool:
    text, name = text.casefold(), name.casefold()
    return name in text and bool(re.search(rf"(?<![a-z0-9]){re.escape(name)}(?![a-z0-9])", text))


class _Outline:
    """`kana` is empty unless the text is Japanese. `doubtful` names count only if another line names them too."""

    def __init__(self, draft: Draft, kana: str) -> None:
        self.draft, self.sketch, self.kana = draft, Sketch(draft), kana
        self.steps: list[tuple[Item, str | None]] = []
        self.mentions: list[tuple[str, str]] = []
        self.doubtful: list[tuple[str, str | None, Item]] = []
        self.listed: dict[str, Item] = {}
        self.heading = ""
        self.guessed_title: Item | None = None
        self.has_arrows = False
        self.prose_length = 0

    def take_title(self, roots: list[Item]) -> list[Item]:
        if not roots or roots[0].kind in ("step", "bullet"):
            return roots
        first, *others = roots
        if request := requests.split_opening(first.text):
            self._set_title(request[0], first.text.removesuffix(request[1]))
            first.text = request[1].strip()
            return roots if first.text else first.children + others
        title = None if arrows.has_arrow(first.text) else requests.title_of_closing(first.text)
        if title is not None and (first.children or others):
            self._set_title(title, first.text)
            return first.children + others
        if re.match(r"(?i)title ?:", first.text) or self._is_title(first, others):
            self._set_title(labels.title(first.text), first.text)
            self.guessed_title = first if first.kind == "text" and first.text == self.draft.title else None
            return first.children + others
        return roots

    def read(self, items: list[Item], group: str | None) -> None:
        for numbered, run in groupby(items, lambda item: item.kind == "step"):
            siblings = list(run)
            if numbered and not all(arrows.has_arrow(item.text) and not item.children for item in siblings):
                self._take_steps(siblings, group)
            elif _PROCEDURE.search(self.heading) and not group and all(map(self._is_bare_step, siblings)):
                self._take_bullets(siblings)
            else:
                for item in siblings:
                    self._read_item(item, group)

    def finish(self, length: int) -> Reading:
        read_steps(self.steps, self.sketch)
        strays: dict[int, Item] = {}
        for name, home, item in self.doubtful:
            if self.sketch.knows(name):
                self._put(self.sketch.node(name), home, item)
            else:
                strays[id(item)] = item
        for item in strays.values():
            self.draft.skip(item.line, item.text)
        # An arrow under a heading puts its ends there only if no list says where they belong.
        for name, group in self.mentions:
            self.draft.place(self.sketch.node(name), group)
        self._check_title()
        self._check_members()
        self.sketch.finish()
        self.draft.unread = sorted(dict.fromkeys(self.draft.unread), key=lambda quote: int(quote.split()[1][:-1]))
        is_prose = 5 * self.prose_length >= length or not (self.draft.edges or self.draft.groups or self.steps)
        if not (self.draft.nodes or self.draft.groups or self.draft.unread) and self.draft.title:
            self.draft.skip(1, self.draft.title)
        format: Format = "prose" if is_prose else "steps" if self.steps else "arrows" if self.has_arrows else "list"
        return self.draft.finish(format, wants_model=is_prose or bool(self.draft.unread))

    def _check_title(self) -> None:
        """A first line that names two of the parts may be saying how they are connected."""
        if (item := self.guessed_title) and not (self.steps or _HEADING_END.search(f"{item.text}.")):
            named = [node for node in self.draft.nodes.values() if _mentions(item.text, node.label)]
            if len(named) > 1 and not is_plain_name(item.text, self.kana):
                self.draft.title = ""
                self.draft.skip(item.line, item.text)

    def _check_members(self) -> None:
        """With no edge at all, a member that names another group may be what its own group does to that one."""
        groups = list(self.draft.groups.values())
        for node, item in () if self.draft.edges else self.listed.items():
            own = self.draft.ancestry(self.draft.nodes[node].group) if node in self.draft.nodes else []
            if own and any(group.id not in own and _mentions(node, group.label) for group in groups):
                del self.draft.nodes[node]
                self.draft.skip(item.line, item.text)

    def _take_steps(self, items: list[Item], group: str | None) -> None:
        """Numbered sentences are a flowchart, unless the text asks for the parts that they are about."""
        asks_for_parts = self.draft.type == "sequence" or _STRUCTURE.search(self.draft.title)
        if asks_for_parts and not all(is_plain_name(item.text, self.kana) for item in items):
            for item in items:
                self._read_item(item, group)
        else:
            self.steps += [(item, group) for item in items]

    def _take_bullets(self, items: list[Item]) -> None:
        """Under "Data flow", sentences with bullets need not be in any order. Under "Steps" they are."""
        if _STEPS.search(self.heading) or all(is_plain_name(item.text, self.kana) for item in items):
            self._number(items)
        else:
            for item in items:
                self._read_item(item, None)

    def _is_title(self, first: Item, others: list[Item]) -> bool:
        is_sentence = english.read_sentence(first.text, self._trial())
        introduces_steps = first.children and first.children[0].kind == "step" and not is_sentence
        heads_arrows = (
            others and arrows.has_arrow(others[0].text) and _HEADING_END.search(first.text) and not is_sentence
        )
        wording = first.text.rstrip(".。") if introduces_steps or heads_arrows else first.text
        if arrows.has_arrow(first.text) or not _is_name(wording, _LONGEST_TITLE):
            return False
        if not first.children:
            is_list = len(names_in(arrows.split_at_colon(first.text)[1])) > 1
            return bool(others) and not is_sentence and not is_list
        if any(other.children and other.kind == first.kind for other in others):
            return False
        names = [child for child in first.children if child.kind != "step" and not arrows.has_arrow(child.text)]
        return not names or (first.kind == "heading" and first.number == 1) or bool(_PROCEDURE.search(first.text))

    def _trial(self) -> Sketch:
        return Sketch(Draft(self.draft.origin, self.draft.limits))

    def _set_title(self, title: str, wording: str) -> None:
        self.draft.title = "" if _SECTION.fullmatch(title) else title
        self.heading = wording
        if requests.asks_for_a_sequence(wording):
            self.draft.type = "sequence"

    def _is_bare_step(self, item: Item) -> bool:
        plain = not item.children or item.text.endswith(("?", "？"))
        return item.kind == "bullet" and plain and not arrows.has_arrow(item.text)

    def _number(self, items: list[Item]) -> None:
        for item in items:
            item.number = len(self.steps) + 1
            self.steps.append((item, None))

    def _read_item(self, item: Item, group: str | None) -> None:
        heading, rest = arrows.split_at_colon(item.text.replace("**", ""))
        heading = labels.unquote(heading)
        if arrows.has_arrow(item.text):
            self._read_arrows(item, group)
        elif not rest and _SECTION.fullmatch(heading) and (item.children or heading != item.text):
            pass
        elif not rest and item.children and _is_name(heading):
            group = self._group(heading, group, item)
        elif rest and _is_name(heading) and all(map(_is_name, names_in(rest.rstrip(".")))):
            group = self._read_members(item, heading, rest.rstrip("."), group)
        elif _is_name(item.text) and (item.kind != "text" or group):
            if not self._read_statement(item.text):
                self._list(names_in(item.text), group, item)
        elif not _is_name(item.text):
            self._read_prose(item)
        elif english.read_sentence(item.text, self.sketch):
            self.prose_length += len(item.text)
        else:
            self.doubtful.append((item.text, None, item))
        self.read(item.children, group)

    def _read_statement(self, text: str) -> bool:
        """A short item of a list is a name, unless it is a sentence about something known or capitalised."""
        trial = self._trial()
        if not english.read_sentence(text, trial):
            return False
        if not all(self.sketch.knows(name) or not name.islower() for name in trial.draft.nodes):
            return False
        return english.read_sentence(text, self.sketch)

    def _read_arrows(self, item: Item, group: str | None) -> None:
        chain = arrows.read_chain(requests.without_closing(item.text), item.line, self.draft)
        if chain is None:
            self.draft.skip(item.line, item.text)
            self.prose_length += len(item.text)
            return
        if chain.caption and not _SECTION.fullmatch(chain.caption):
            if self.draft.title or self.draft.nodes or group:
                group = self._group(chain.caption, group, item)
            else:
                self._set_title(chain.caption, chain.caption)
        self.has_arrows = True
        for name in chain.names:
            self.sketch.node(name)
            self.mentions += [(name, group)] if group else []
        for edge in chain.edges:
            self.sketch.connect(edge)

    def _read_members(self, item: Item, heading: str, rest: str, group: str | None) -> str | None:
        """`Backend: API, Worker` is a group, but `Web: calls the API` is none."""
        names = names_in(rest)
        if english.read_sentence(item.text, self.sketch):
            self.prose_length += len(item.text)
        elif _SECTION.fullmatch(heading):
            self._list(names, group, item)
        elif len(names) > 1 or item.children or (not rest[0].islower() and (item.kind != "text" or group)):
            group = self._group(heading, group, item)
            self._list(names, group, item)
        else:
            self._read_prose(item)
        return group

    def _list(self, names: list[str], group: str | None, item: Item) -> None:
        self.draft.check_count(len(names), self.draft.limits.nodes, "nodes")
        for name in names:
            if is_plain_name(name, self.kana + item.text):
                self._put(node := self.sketch.node(name), group, item)
                self.listed[node] = item
            else:
                self.doubtful.append((name, group, item))

    def _read_prose(self, item: Item) -> None:
        self.prose_length += len(item.text)
        sentences = english.sentences(item.text)
        narrated = re.match(r"(?i)first,? ", item.text) and all(map(_NARRATED.match, sentences))
        if narrated and not english.read_sentence(sentences[0], self._trial()):
            self._number([Item(item.line, step) for step in _narrated_steps(sentences)])
            return
        for sentence in sentences:
            if not english.read_sentence(sentence, self.sketch):
                self.draft.skip(item.line, sentence)

    def _group(self, name: str, parent: str | None, item: Item) -> str:
        self._put(group := self.sketch.group(name), parent, item)
        return group

    def _put(self, member: str, group: str | None, item: Item) -> None:
        if group and not self.sketch.put(member, group):
            self.draft.unread.append(f"{self.draft.origin.quote(item.line, item.text)} (already in another group)")


def _narrated_steps(sentences: list[str]) -> list[str]:
    """ "First we A, then we B. If C, D. Otherwise E." as the steps of a list."""
    steps: list[str] = []
    for sentence in sentences:
        sentence = re.sub(r"(?i)(^|, |\b(?:first|then|finally|next|otherwise) )(?:we|you) ", r"\1", sentence)
        if steps and branches.starts_with_answer(sentence):
            steps[-1] += f" {sentence}"
        elif branches.split_condition(sentence):
            steps.append(sentence)
        else:
            steps += map(branches.capitalized, filter(None, _THEN.split(sentence)))
    return steps
