"""The wording of decisions and jumps in a list of steps, in the languages that we know it in."""

import re
from dataclasses import dataclass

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
_ANSWER = re.compile(
    r"(?:^|(?<=[.,;/(?、。，；（？])|(?<=[.,;/?、。，；？] )|(?<=\d )"
    r"|(?<= )(?=if |otherwise|\w{2,3}(?::| ?[-=]*[>→])))(?:"
    rf"(?:(?:if|wenn|falls|si|se|если) |如果|若)?(?P<word>{_WORD})"
    rf"(?:(?:の場合は?|のときは?|ならば?|인 경우에?는?|이?라?면|的话|则)(?:{_SEPARATOR})?|{_SEPARATOR}"
    r"|(?= (?:then|go|return|continue|proceed|stop|end)\b))"
    rf"|if (?P<yes>yes|so|it is)\b(?:{_SEPARATOR})?"
    r"|(?P<no>if not(?=[,:]| then| go| ?[-→])|otherwise\b|else\b"
    rf"|そうでなければ|それ以外は|그렇지 않으면|否则)(?:{_SEPARATOR})?"
    r")",
    re.I,
)
_CONDITION = re.compile(
    r"if (?:the )?(.{1,200}?)(?:,? then |[,:] | ?[-=]*[>→] ?)(.+)"
    r"|(.{1,80}?)(?:場合は|ならば?、|경우에?는? |으면 )、?(.+)",
    re.I,
)
_MOVE = r"(?:go(?:es)?|jump|returns?|loop|skip|proceed|continue|repeat|restart|retry|resume|start (?:again|over))"
_JUMP = re.compile(
    r"(?:"
    rf"\b(?:{_MOVE}(?: back| on| ahead)?|back)(?: to| from| at| with)? step #?(\d{{1,4}})"
    r"|\b(?:(?:go(?:es)?|jump|return|loop|skip|proceed|continue)(?: back| on| ahead)? ?to|repeat from) #?(\d{1,4})"
    rf"|(?:^|[-=]{{1,2}}>|→) ?(?:back )?(?:to )?(?:(?:{STEP_WORD}) ?)?#?(\d{{1,4}})"
    rf"|(?:(?<![^ ])[^\s,;]+ ){{0,3}}(?:l['’])?(?:{_FOREIGN_STEP}) (\d{{1,4}})"
    r"|(?:ステップ|手順)?(?<!\d)(\d{1,4})番? ?"
    r"(?:へ|(?:へ|に|から)(?:戻る|戻ります|進む|進みます|やり直す|移る|移動する?))"
    r"|(?:단계 ?)?(?<!\d)(\d{1,4}) ?(?:(?:번|단계)(?: 단계)?으?로|으?로(?= ))"
    r"(?: (?:돌아|되돌아|이동|진행|넘어|간|가)\w*)?"
    r"|(?:返回到?|回到|转到|跳到|跳转到|进入|转至)(?:第|步骤) ?(\d{1,4}) ?步?"
    r")\)?$",
    re.I,
)
_NEXT = re.compile(
    r"(?:^|, |\b(?:and|then) )"
    r"(?:continue|proceed|carry on|go on|(?:(?:go|continue|proceed) to )?(?:the )?next(?: step)?)$"
    r"|^(?:次へ(?:進む)?|続行|계속|다음 단계로(?: \w+)?|继续|weiter)$",
    re.I,
)
_JOINER = re.compile(r"(?:[ ,;.、，。(]|\b(?:and|then)\b){1,8}$", re.I)
_THEN = re.compile(r"(?:,? and|[,;.]) then ", re.I)
_MENTION = re.compile(rf"(?:\b|(?=[^\0-\x7f]))(?:{STEP_WORD}) ?#?\d|\bgo(?:es)? back\b|\d[へに]戻", re.I)
_POINTER = re.compile(rf"(?:\b(?:{STEP_WORD}|to|goto|from|at)|[:>→]|\b(?:{_WORD}),) ?$", re.I)
_ENDING = re.compile(
    r"\b(?:stop|end|done|finish|exit|quit|abort|cancel|reject|decline|deny|discard)(?:s|ed)?\b"
    r"|終了|中止|却下|종료|중단|반려|거절|结束|拒绝",
    re.I,
)
_REJOIN = re.compile(r"(?:either way|in (?:either|any) case|in both cases|どちらの場合も|いずれの場合も)[,、]? ?", re.I)
_PUNCTUATION = " ,;./、。，；"


@dataclass
class Path:
    """What happens on one answer: `actions` in turn, and then the step `jump`, or the next one if `goes_on`."""

    answer: str
    actions: list[str]
    jump: int | None = None
    goes_on: bool = False

    @property
    def ends(self) -> bool:
        return bool(self.actions and _ENDING.search(self.actions[-1]))


def starts_with_answer(text: str) -> bool:
    return bool(_ANSWER.match(text))


def points_at_a_number(text: str) -> bool:
    return bool(_POINTER.search(text))


def mentions_a_jump(text: str) -> bool:
    return bool(_MENTION.search(text))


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
    paths = []
    for answer, end in zip(found, [*(each.start() for each in found[1:]), len(text)], strict=False):
        previous = answer["word"] or ("yes" if answer["yes"] else opposite(previous or "yes"))
        paths.append(path(previous, text[answer.end() : end]))
    return (text[: found[0].start()].rstrip(_PUNCTUATION + "(（") if found else text), paths


def split_condition(text: str) -> tuple[str, str] | None:
    """`If A, B` as A and B."""
    found = _CONDITION.fullmatch(text)
    return (found[1] or found[3].removesuffix("の"), found[2] or found[4]) if found else None


def path(answer: str, text: str) -> Path:
    text = re.sub(r"(?i)^then ", "", text.strip(_PUNCTUATION))
    if text.count(")") + text.count("）") > text.count("(") + text.count("（"):
        text = text.rstrip(")）")
    # Only the end can hold a jump, and searching all of a long line would take quadratic time.
    tail = max(0, len(text) - 100)
    jump, onward = _JUMP.search(text, tail), _NEXT.search(text, tail)
    if ending := jump or onward:
        text = _JOINER.sub("", text[: ending.start()])
    actions = [capitalized(action) if answer else action for action in _THEN.split(text)] if answer else [text]
    return Path(answer, list(filter(None, actions)), int(jump[jump.lastindex or 0]) if jump else None, bool(onward))
