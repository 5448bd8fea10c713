"""The wording of decisions and jumps in a list of steps, in the languages that we know it in."""

import re
import unicodedata
from dataclasses import dataclass
from itertools import pairwise

_ANSWER_PAIRS = [
    ("yes", "no"),
    ("true", "false"),
    ("y", "n"),
    ("ok", "ng"),
    ("はい", "いいえ"),
    ("예", "아니요"),
    ("네", "아니오"),
    ("是", "否"),
    ("ja", "nein"),
    ("oui", "non"),
    ("sí", "no"),
    ("sì", "no"),
    ("sim", "não"),
    ("да", "нет"),
]
_OPPOSITES = {word: other for pair in reversed(_ANSWER_PAIRS) for word, other in (pair, pair[::-1])}
_FOREIGN_STEP = "schritt|étape|paso|passo|stap|шагу?"
STEP_WORD = rf"step|{_FOREIGN_STEP}|ステップ|手順|단계|步骤"

_WORD = "|".join(sorted(_OPPOSITES, key=lambda word: (-len(word), word)))
_SEPARATOR = r" ?(?:[-=]{0,3}[>→⇒]|[:：,，、]|[-–—] )"
_IN_THAT_CASE = r"の場合は?|の(?:とき|時)は?|ならば?|であれば|だったら|[인일] ?경우에?는?|일 때는?|이?라?면|的话|则"
_ANSWER = re.compile(
    r"(?:^|(?<=[.,;/(?、。，；（？／])|(?<=[.,;/?、。，；？／] )|(?<=\d )"
    r"""|(?<= )(?=if |otherwise|\w{2,3}(?:[:：]| ?[-=]*[>→]))|(?<=[^\0-9;-\x7f] )(?=["']?[^\0-\x7f]))(?:"""
    rf"""(?:(?:if(?: the answer is)?|wenn|falls|si|se|если) |如果|若)?["'“‘「]?(?P<word>{_WORD})["'”’」]?"""
    rf"(?:(?:{_IN_THAT_CASE})(?:{_SEPARATOR})?|{_SEPARATOR}"
    r"|(?= (?:then|go|return|continue|proceed|stop|end)\b))"
    r"|(?P<yes>if (?:yes|so|(?:it|they) (?:is|are|does|do|did|was|were)(?=,))\b"
    rf"|そうなら|そうであれば|그렇다면|맞으면|맞다면)(?:{_SEPARATOR})?"
    r"|(?P<no>if (?:not|(?:it|they) (?:is|are|does|do|did|was|were)(?:n['’]t| not))(?=[,:]| then| go| ?[-→])"
    r"|otherwise\b|else\b|そうで(?:なければ|ない場合は?)|それ以外(?:の場合)?は"
    rf"|그렇지 않(?:으면|다면)|아니(?:라)?면|아닌 경우에?는?|否则)(?:{_SEPARATOR})?"
    r")",
    re.I,
)
_CONDITION = re.compile(
    r"if (?:the )?(.{1,200}?)(?:,? then |[,:] | ?[-=]*[>→] ?| (?=go (?:back )?to |return to ))(.+)"
    r"|(.{1,80}?)(?:場合は|場合、|ならば?、|경우에?는?,? )、?(.+)",
    re.I,
)
# These endings also mean "when", as in "when the button is pressed, a window opens".
_WEAK_CONDITION = re.compile(r"(.{1,80}?(?:[れけ]ば|たら|なら|[으되하이라다나니]면(?=,? )| 시(?=,? )))[、, ]*+(.+)")
_MOVE = r"(?:go(?:es)?|jump|returns?|loop|skip|move|proceed|continue|repeat|restart|retry|resume|start (?:again|over))"
_JUMP = (
    rf"\b(?:(?:{_MOVE}(?: back| on| ahead)?|back)(?: to| from| at| with)?|^on to) step #?(\d{{1,4}})"
    r"|\b(?:(?:go(?:es)?|jump|return|loop|skip|proceed|continue)(?: back| on| ahead)? ?to|repeat from|^on to)"
    r" #?(\d{1,4})"
    rf"|(?:^|[-=]{{1,2}}>|→|(?<=[ (])(?=back to)) ?(?:back )?(?:to )?(?:(?:{STEP_WORD}) ?)?#?(\d{{1,4}})"
    r"(?:番|번|단계)?(?=[)）]?$)"
    rf"|(?:(?<![^ ])[^\s,;]+ ){{0,3}}(?:l['’])?(?:{_FOREIGN_STEP}) (\d{{1,4}})"
    r"|(?:ステップ|手順|step)? ?(?<!\d)(\d{1,4}|[①-⑳])番? ?"
    r"(?:(?:へ|に|から)(?:差し戻|戻|進|やり直|移動|移|飛|繰り返)[ぁ-ん]{0,4}+|へ)"
    r"|(?:단계 ?)?(?<!\d)(\d{1,4}|[①-⑳]) ?(?:(?:(?:번|단계)(?: 단계)?(?:으?로|부터(?= 다시))|으?로(?![가-힣]))"
    r"(?: (?:다시 )?(?:돌아|되돌아|이동|진행|넘어|복귀|반복|시작|간|갑|가(?:고|서|기|며|세요|\b))\w*+)?)"
    r"|(?:返回到?|回到|转到|跳到|跳转到|进入|转至)(?:第|步骤) ?(\d{1,4}) ?步?"
)
# What may follow a jump is what to do there: "go back to step 1 and add the receipts".
_REMARK = r"(?:(?: (?:and|to|for) | (?=\()|(?<=[てで])|(?<=돌아가) |(?<=서) )(?P<remark>[^\d,;.、。]{1,50}?))?"
_LAST_JUMP = re.compile(rf"(?:{_JUMP}){_REMARK}[)）]?$", re.I)
_CLAUSE_END = re.compile(
    rf"(?:{_JUMP})(?:[,、，/／] ?|(?<=[^\0-\x7f]) (?=.*\d))|[.;] |[。；]|, (?=(?:but |and )?if )", re.I
)
_NEXT = re.compile(
    r"(?:^|, |\b(?:and|then) )"
    r"(?:continue|proceed|carry on|(?:go|move) on|(?:(?:go|continue|proceed|move on) to )?(?:the )?next(?: step)?)$"
    r"|^(?:次(?:のステップ|の手順)?(?:へ|[へに]進[ぁ-ん]+)|続行(?:する)?|계속(?: 진행)?\w*|다음(?: 단계)?으?로(?: \w+)?"
    r"|继续|weiter)$",
    re.I,
)
_JOINER = re.compile(r"(?:[ ,;.、，。(（→]|->|\b(?:and|then)\b|して|(?<! )하고|(?:한)? [후뒤]에?\b){1,8}$", re.I)
_THEN = re.compile(r"(?:,? and|[,;.]) then ", re.I)
_MENTION = re.compile(
    rf"(?:\b|(?=[^\0-\x7f]))(?:{STEP_WORD}) ?#?\d|\bgo(?:es)? back\b|\b(?:go|back|return) to #?\d"
    r"|[\d①-⑳]番?(?:へ|に[戻進])|[に へ]戻[るりっ]|\d ?(?:번|단계)(?:으?로|부터)|로 되?돌아[가간갑감]",
    re.I,
)
_CONDITIONAL = re.compile(
    r"(?i)(?<!check )(?<!see )(?<!ask )\b(?:if|unless|otherwise|depending on|meanwhile|in parallel|repeat|wenn|falls"
    r"|sonst|sinon|если|иначе)\b|(?:^|[,;.] )(?:si|se|caso) |場合|なければ|並行|경우|아니면|如果|否则"
)
_POINTER = re.compile(rf"(?:\b(?:{STEP_WORD}|to|goto|from|at)|[:>→]|\b(?:{_WORD}),) ?$", re.I)
_REFUSAL = re.compile(
    r"\b(?:abort|cancel|reject|decline|deny|denie|denial|discard)(?:s|e?d|ion)?\b|中止|却下|不合格|중단|반려|거절|거부|불합격|拒绝",
    re.I,
)
_ENDING = re.compile(rf"\b(?:stop|end|done|finish|exit|quit)(?:s|ed)?\b|終了|종료|结束|{_REFUSAL.pattern}", re.I)
# In "会議室2へ移動する" and "창구 1번으로 이동" the number belongs to the noun before it.
_NOUN_BEFORE_NUMBER = re.compile(r"(?:[一-鿿ァ-ヶー](?<![後順プ])|[가-힣](?<![고후뒤서면시에계]) )\d+\D*$")
_REJOIN = re.compile(
    r"(?:either way|in (?:either|any) case|in both cases|(?:どちら|いずれ)の場合(?:で)?も|いずれにしても"
    r"|어느 (?:경우|쪽이)든|두 경우 모두)[,、]? ?",
    re.I,
)
# In Korean, "예:" is also "for example".
_FOR_EXAMPLE = re.compile(r"예[:：]\D*")
_PUNCTUATION = " ,;./、。，；／"
_LONGEST_STEP = 1000


@dataclass
class Path:
    """What happens on one answer: `actions` in turn, and then the step `jump`, or the next one if `goes_on`.

    `remark` is what the text says after a jump.
    """

    answer: str
    actions: list[str]
    jump: int | None = None
    goes_on: bool = False
    remark: str = ""

    @property
    def ends(self) -> bool:
        return bool(self.actions) and is_ending(self.actions[-1])


def starts_with_answer(text: str) -> bool:
    return bool(_ANSWER.match(text))


def points_at_a_number(text: str) -> bool:
    return bool(_POINTER.search(text))


def mentions_a_jump(text: str) -> bool:
    return bool(_MENTION.search(text))


def mentions_a_condition(text: str) -> bool:
    return bool(_CONDITIONAL.search(text))


def is_ending(text: str) -> bool:
    return bool(_ENDING.search(text))


def is_refusal(text: str) -> bool:
    return bool(_REFUSAL.search(text))


def names_a_place(text: str) -> bool:
    return bool(_NOUN_BEFORE_NUMBER.search(text[-40:]))


def opposite(answer: str) -> str:
    other = _OPPOSITES.get(answer.casefold(), "otherwise" if answer.isascii() else "")
    return other.upper() if answer.isupper() else other.capitalize() if answer.istitle() else other


def without_rejoining(text: str) -> str:
    """`text` without a leading "Either way,"."""
    found = _REJOIN.match(text)
    return capitalized(text[found.end() :]) if found else text


def capitalized(text: str) -> str:
    """With a capital first, unless the first word has a spelling of its own, as "iOS" has."""
    return text[:1].upper() + text[1:] if text.partition(" ")[0].islower() else text


def split_answers(text: str, previous: str = "") -> tuple[str, list[Path]]:
    """The text before the first "Yes:", "If no," or "Otherwise", and the path after each."""
    found = list(_ANSWER.finditer(text))
    lead = text[: found[0].start()].rstrip(_PUNCTUATION + "(（") if found else text
    if len(found) == 1 and lead and lead[-1] not in "?？" and _FOR_EXAMPLE.fullmatch(text, found[0].start()):
        return text, []
    paths = []
    for answer, end in zip(found, [*(each.start() for each in found[1:]), len(text)], strict=False):
        written = answer["yes"] or answer["no"] or ""
        implied = "yes" if answer["yes"] else opposite(previous or "yes")
        previous = answer["word"] or (implied if written.isascii() else written)
        paths.append(path(previous, text[answer.end() : end]))
    return lead, paths


def clauses(text: str) -> list[str]:
    """`text` cut after each sentence and each jump, and before each "if"."""
    ends = [found.end() for found in _CLAUSE_END.finditer(text[:_LONGEST_STEP])]
    parts = (text[start:end].strip(_PUNCTUATION) for start, end in pairwise([0, *ends, len(text)]))
    return [re.sub(r"^(?:but|and) (?=if )", "", part) for part in parts if part]


def split_condition(text: str, *, answering: bool = False) -> tuple[str, str] | None:
    """`If A, B` as A and B. `answering` says that a question comes before it."""
    if found := _CONDITION.fullmatch(text):
        return found[1] or found[3].removesuffix("の").strip(), found[2] or found[4]
    found = _WEAK_CONDITION.fullmatch(text)
    return (found[1], found[2]) if found and (answering or path("", found[2]).jump is not None) else None


def path(answer: str, text: str) -> Path:
    text = re.sub(r"(?i)^then ", "", text.strip(_PUNCTUATION))
    if text.count(")") + text.count("）") > text.count("(") + text.count("（"):
        text = text.rstrip(")）")
    # Only the end can hold a jump, and searching all of a long line would take quadratic time.
    tail = max(0, len(text) - 100)
    jump, onward = _LAST_JUMP.search(text, tail), _NEXT.search(text, tail)
    if ending := jump or onward:
        text = _JOINER.sub("", text[: ending.start()])
    actions = [capitalized(action) if answer else action for action in _THEN.split(text)] if answer else [text]
    number = step_number(next(filter(None, jump.groups()))) if jump else None
    return Path(answer, list(filter(None, actions)), number, bool(onward), ((jump and jump["remark"]) or "").strip("("))


def step_number(digits: str) -> int:
    return int(unicodedata.normalize("NFKC", digits))
