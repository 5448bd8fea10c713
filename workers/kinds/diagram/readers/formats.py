"""Tell a text's format from its content, and hand it to the reader for that format.

Each reader is imported when it is needed: together their libraries would slow the first job.
"""

import re
import unicodedata

from workyard.schemas.errors import InvalidInput, LimitExceeded
from workyard.workers.kinds.diagram.readers import files, labels, saved
from workyard.workers.kinds.diagram.readers.origin import Origin
from workyard.workers.kinds.diagram.readers.reading import Draft, Limits, Reading
from workyard.workers.kinds.diagram.readers.signatures import Header, find_header

_DEFAULT_LIMITS = Limits()
_SURROGATE = re.compile("[\ud800-\udfff]")
_MERMAID_LINK = re.compile(r"-->|==>|-\.->|---")
_MERMAID_MARK = re.compile(r"\w[\[{]|\w\(\(|>\||^[ \t]*subgraph ", re.M)
_JSON = re.compile(r'\s*+(?:\[\s*+)?\{\s*+"')
_READABLE = "Use a Mermaid flowchart or sequence, state, class or ER diagram, DOT, draw.io, arrows or numbered steps."


def read(text: str, *, source: str = "", limits: Limits = _DEFAULT_LIMITS) -> Reading:
    """Read a diagram in any format. `source` is what errors call the text."""
    origin = Origin(source)
    text = _SURROGATE.sub("\ufffd", files.normalize(text))
    if saved.is_saved_manifest(text):
        return saved.read_saved(text, Draft(origin, limits))
    blocks = files.fenced(text)
    if not blocks:
        return _read_one(text, origin, limits)
    first, *others = blocks
    reading = _read_one(first.text, Origin(source, first.first_line), limits)
    reading.manifest.title = reading.manifest.title or labels.tidy(first.title)
    for block in others:
        opening = block.text.strip().partition("\n")[0]
        reading.unread.append(f"{origin.quote(block.first_line, opening)} (another diagram; only the first was read)")
    return reading


def _read_one(text: str, origin: Origin, limits: Limits) -> Reading:
    text = unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\u200b", "")
    if not text.strip():
        raise InvalidInput(f"{origin.source or 'The text'} is empty.")
    if header := find_header(text):
        reading = _read_language(text, header, Draft(origin, limits))
    elif _JSON.match(text):
        raise origin.unsupported(f"JSON is not supported. {_READABLE}")
    else:
        reading = _read_headless_mermaid(text, origin, limits) or _read_plain(text, Draft(origin, limits))
    if not (reading.manifest.nodes or reading.manifest.groups or reading.wants_model):
        raise origin.syntax_error(None, "the diagram has no nodes.")
    return reading


def _read_language(text: str, header: Header, draft: Draft) -> Reading:
    _take_title(header, draft)
    body = "\n" * text.count("\n", 0, header.start) + text[header.start :]
    match header.language:
        case "flowchart":
            from workyard.workers.kinds.diagram.readers.mermaid.flowchart import Flowchart

            return Flowchart(body, draft).read()
        case "sequence":
            from workyard.workers.kinds.diagram.readers.mermaid.sequence import read_sequence

            return read_sequence(body, draft)
        case "state":
            from workyard.workers.kinds.diagram.readers.mermaid.states import StateChart

            return StateChart(body, draft).read()
        case "class":
            from workyard.workers.kinds.diagram.readers.mermaid.classes import ClassChart

            return ClassChart(body, draft).read()
        case "er":
            from workyard.workers.kinds.diagram.readers.mermaid.entities import EntityChart

            return EntityChart(body, draft).read()
        case "dot":
            from workyard.workers.kinds.diagram.readers.dot.graph import read_dot

            return read_dot(body, draft)
        case "xml":
            from workyard.workers.kinds.diagram.readers.drawio.graph import read_drawio

            return read_drawio(body, draft)
        case _:
            raise draft.origin.unsupported(f"{header.name} diagrams are not supported. {_READABLE}")


def _take_title(header: Header, draft: Draft) -> None:
    for line, caption in header.captions.items():
        if header.language == "dot" and caption.startswith("#"):
            continue  # a comment, in DOT
        if draft.title:
            draft.skip(line, caption)
        else:
            draft.title = labels.title(caption)
    if header.front_matter:
        from workyard.workers.kinds.diagram.readers.mermaid.syntax import settings

        found = settings(header.front_matter.expandtabs())
        if found is None:
            raise draft.origin.syntax_error(1, 'the front matter between the "---" lines is not valid YAML.')
        draft.title = labels.from_mixed(labels.unquote(found.get("title", ""))) or draft.title


def _read_headless_mermaid(text: str, origin: Origin, limits: Limits) -> Reading | None:
    """People paste a flowchart without its first line. Read as arrows, `A[Start]` and `A` would be two nodes."""
    if _MERMAID_LINK.search(text) and _MERMAID_MARK.search(text):
        from workyard.workers.kinds.diagram.readers.mermaid.flowchart import Flowchart

        try:
            return Flowchart(f"flowchart TB;{text}", Draft(origin, limits)).read()
        except InvalidInput as error:
            if isinstance(error, LimitExceeded):
                raise
    return None


def _read_plain(text: str, draft: Draft) -> Reading:
    from workyard.workers.kinds.diagram.readers.plain.outline import read_outline

    return read_outline(text, draft)
