"""The words with which people ask for a diagram. They may give it a title, but are no part of it."""

import re

from workyard.workers.kinds.diagram.readers.plain.branches import capitalized

_ASKING = r"(?:(?:hi|hey|hello)[,!]? )?(?:please |(?:can|could|would|will) you (?:please )?)?"
_REQUEST = re.compile(
    rf"{_ASKING}(?P<verb>(?:draw|make|create|do|show|generate|sketch|give|i need|i want)"
    r"(?: me)? )?(?:an? |the |this )?(?P<what>(?:[\w-]+ ){0,3}?(?:diagram|flow ?chart|architecture|chart|graph))"
    r"(?: (?:of|for|from|showing) (?:our |the |an? |my |th(?:is|ese)\b ?)?(?P<of>(?:[\w'-]++ ?){0,5}))?"
    r"(?:,? please)?(?:[:.?!](?: |$)|$)",
    re.I,
)
_COMMAND = re.compile(rf"(?i){_ASKING}(?:draw|diagram|sketch|visuali[sz]e)(?: me| this)?:? ")
# With no colon, what follows "of" is the diagram itself if it begins with an arrow's first name.
_BEFORE_ARROWS = re.compile(
    rf"(?i){_ASKING}(?:(?:draw|make|create|show|generate|sketch|give|i need|i want)(?: me)? )?an? (?:\w+ )?"
    r"(?:diagram|flow ?chart|chart|graph) (?:of|for|showing) (?=[^:.\n]{1,60}?(?:->|→))"
    rf"|{_ASKING}(?:show|turn|make|put)(?: me)? (?=[^:\n]{{1,300}}(?:->|→)[^:\n]{{1,60}} (?:as|into) an? )"
)
_CONVERSION = re.compile(
    rf"{_ASKING}(?:turn|convert|make|put|draw|show) (?:this|these|them|it|the following|the|our|my)"
    r"(?P<of>(?: [\w-]+){0,4}?) (?:into|to|in|as) an? (?:\w+ )?(?:diagram|flow ?chart|chart|graph)"
    r"(?:,? please| for me)?(?:[:.?!](?: |$)|$)",
    re.I,
)
_INTRODUCTION = re.compile(r"(?i)here(?: is| are|['’]s) (?:the |our |my )?((?:[\w'-]++ ?){1,7})(?:[:.](?: |$)|$)")
_THANKS = re.compile(r"(?i)(?:thanks|thank you|(?:よろしく)?お願いします|감사합니다|고마워요?|부탁해요?)[.!。！]*")

_JAPANESE = "フローチャート|(?:フロー|構成|シーケンス|流れ)?図|ダイアグラム"
_KOREAN = "순서도|흐름도|구성도|플로우 ?차트|(?:시퀀스 )?다이어그램|그림|도식"
_KIND = rf"{_JAPANESE}|フロー|流れ|手順|{_KOREAN}|흐름|플로우|절차"
# In Japanese and Korean the request comes last.
_CLOSING = re.compile(
    rf"(?:を?(?:{_JAPANESE})(?:に|化|で)(?:して|まとめて|描いて)|を(?:作って|作成して|描いて|書いて|図[示解]して|お願い))"
    r"(?:ください|下さい|ほしい|欲しい|します)?[。！:：]?$"
    rf"|[을를]? ?(?:(?:{_KOREAN})으?로 )?(?:그려|만들어|작성해|정리해|표현해) ?(?:줘요?|주세요|주십시오)[.!:]?$"
)
# Or it comes first, before a colon.
_OPENING = re.compile(
    rf"(?P<of>[^:：>→\n]{{0,40}}?)(?:の|의? )?(?:{_JAPANESE}|{_KOREAN})?(?:[をにで을를]|으?로)? ?(?:좀 )?"
    r"(?:(?:描いて|書いて|作って|作成して|(?<=図に)して)\w{0,8}|(?:그려|만들어|작성해) ?[줘주줄]\w{0,4})[?？]? ?[:：] ?"
)
_COURTESY = re.compile(
    r"(?i)(?:,? (?:for (?:me|us)|please|(?:as|into) an? (?:diagram|flow ?chart|chart|graph))"
    r"|[,.?!] (?:thanks|thank you))+[.?!]*$"
)
_POINTING = re.compile(r"^(?:以下|下記|次)の?|^この|^(?:다음|아래|이)(?: |$)")
_TRAILING_KIND = re.compile(rf"(?: ?(?:の|という)|의? )(?:{_KIND})$")
_SEQUENCE = re.compile(r"(?i)\bsequence(?: diagram|$)|シーケンス|시퀀스|时序图")
_LONGEST_SUBJECT = 40


def split_opening(text: str) -> tuple[str, str] | None:
    """`Draw a flowchart of the release: ...` as the title that it gives, which may be empty, and the rest."""
    if found := _INTRODUCTION.match(text):
        title, rest = _split_request(text[found.end() :]) or ("", text[found.end() :])
        return title or capitalized(found[1].strip()), rest
    if found := _OPENING.match(text):
        subject = _POINTING.sub("", found["of"]).strip()
        return "" if re.fullmatch(f"{_KIND}|内容|내용", subject) else subject, text[found.end() :]
    if not (request := _split_request(text)):
        return None
    # Only after a request are "for me" and a question's mark no part of the last name.
    title, rest = request
    if courtesy := _COURTESY.search(rest, max(0, len(rest) - 40)):
        return title, rest[: courtesy.start()]
    asked = re.match(r"(?i)(?:\w+[,!]? )?(?:can|could|would|will) you ", text) and "?" not in text.removesuffix(rest)
    return title, rest.removesuffix("?") if asked else rest


def _split_request(text: str) -> tuple[str, str] | None:
    if found := _CONVERSION.match(text):
        return capitalized(found["of"].strip()), text[found.end() :]
    if found := _REQUEST.match(text):
        plain = re.fullmatch(r"(?i)(?:simple |sequence )?(?:diagram|flow ?chart|chart|graph)", found["what"])
        subject = (found["of"] or "").strip()
        title = (subject if plain else found["what"] if not subject else f"{found['what']}: {subject}").strip()
        if found["verb"] or found[0].rstrip().endswith(":") or plain:
            return capitalized(title), text[found.end() :]
    return ("", text[command.end() :]) if (command := _BEFORE_ARROWS.match(text) or _COMMAND.match(text)) else None


def without_closing(text: str) -> str:
    """`A → B の流れを図にして` as `A → B`."""
    text = re.sub(r"(?i), please[.!]?$", "", text)
    found = _CLOSING.search(text, max(0, len(text) - 40))
    return _TRAILING_KIND.sub("", text[: found.start()]) if found and re.search(_KIND, text[-60:]) else text


def title_of_closing(line: str) -> str | None:
    """The title, which may be empty, in a line that only asks for a diagram in Japanese or Korean."""
    found = _CLOSING.search(line) if len(line) <= 2 * _LONGEST_SUBJECT else None
    if not found or found.start() > _LONGEST_SUBJECT or re.search(r"[。.] ?\D", line):
        return None
    subject = _POINTING.sub("", line[: found.start()]).strip()
    return "" if re.fullmatch(f"{_KIND}|内容|내용", subject) else subject


def is_thanks(text: str) -> bool:
    return bool(_THANKS.fullmatch(text))


def asks_for_a_sequence(text: str) -> bool:
    return bool(_SEQUENCE.search(text.rstrip(":")))
