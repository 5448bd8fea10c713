"""From a file's bytes to text, and from Markdown to its diagrams. The command line imports this, so it stays light."""

import codecs
import re
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote, unquote_plus

from workyard.schemas.errors import InvalidInput
from workyard.workers.kinds.diagram.readers.origin import Origin
from workyard.workers.kinds.diagram.readers.signatures import find_header

MAX_INFLATED_BYTES = 25_000_000

_PNG = b"\x89PNG\r\n\x1a\n"
_BINARY_TYPES = {
    rb"\xff\xd8\xff": "a JPEG image",
    rb"GIF8[79]a": "a GIF image",
    rb"RIFF....WEBP": "a WebP image",
    rb"%PDF-": "a PDF",
    rb"PK\x03\x04": "a ZIP archive (such as a Visio or Office file)",
    rb"\x1f\x8b": "a gzip archive",
}
# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
# Short texts defeat statistical detection, so each encoding is judged by how much of the result is its everyday script.
_LEGACY_SCRIPTS = {
    "cp949": (("b0a1", "c8fe"), ("a1a1", "a3fe"), ("a8a1", "a9fe")),
    "cp932": (("8140", "8396"), ("8740", "879c"), ("889f", "9872")),
}
_WESTERN_RUN = re.compile("[À-ÿŒœŠšŽž‘’“”„–—…•€£§©®°±«»¿¡·µ²³ºª™\xa0]{1,3}")
_CONTROL = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1f]")
_DIAGRAM_LANGUAGES = {"mermaid", "mmd", "dot", "graphviz", "gv", "drawio", "plantuml", "puml"}
_PLAIN_LANGUAGES = {"", "text", "txt", "xml"}


@dataclass(frozen=True)
class Block:
    """One diagram of a file."""

    text: str
    first_line: int = 1
    title: str = ""


def decode(data: bytes, *, source: str) -> str:
    """The text of a file, with "\\n" for line ends. For a `.drawio.png` that is the model embedded in it."""
    origin = Origin(source)
    if data.startswith(_PNG):
        return _embedded_model(data, origin)
    for signature, name in _BINARY_TYPES.items():
        if re.match(signature, data, re.S):
            raise origin.unsupported(f"this is {name}, not text or a draw.io file.")
    text = normalize(_text_of(data, origin))
    if "\0" in text or 50 * len(_CONTROL.findall(text[:10_000])) > len(text[:10_000]):  # a stray one is only a slip
        raise origin.unsupported("this is binary data, not text or a draw.io file.")
    if not text.strip():
        raise InvalidInput(f"{source or 'The file'} is empty.")
    return text


def normalize(text: str) -> str:
    """With one kind of line end, and without a BOM or a terminal's colour codes."""
    text = re.sub(r"\x1b\[[0-9;]*+m", "", text)
    return re.sub("\r\n?|[\x85\u2028\u2029]", "\n", text.lstrip("\ufeff").rstrip("\x1a"))


def fenced(text: str) -> list[Block]:
    """A block for each fenced diagram in Markdown, titled by the heading above it."""
    if not re.search(r"^[ \t>*+\d.)-]*+(```|~~~)", text, re.M):
        return []
    from markdown_it import MarkdownIt

    blocks, heading = [], ""
    # With HTML on, a fence directly under <details> or <div> would be swallowed by that block.
    tokens = MarkdownIt("commonmark", {"html": False}).disable("inline").parse(text)
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            heading = re.sub(r"[*`]", "", tokens[index + 1].content) if token.markup.startswith("#") else heading
        elif token.type == "fence" and token.map:
            language = re.split(r"[^\w-]", token.info.strip("{. ").lower())[0]
            alone = len(tokens) == 1 and language in _PLAIN_LANGUAGES
            if alone or language in _DIAGRAM_LANGUAGES or (language in _PLAIN_LANGUAGES and find_header(token.content)):
                blocks.append(Block(token.content, token.map[0] + 2, heading))
    return blocks


def inflate(data: bytes, origin: Origin, *, raw: bool) -> bytes:
    """Raises `zlib.error` if the data is damaged."""
    inflated = zlib.decompressobj(-zlib.MAX_WBITS if raw else zlib.MAX_WBITS).decompress(data, MAX_INFLATED_BYTES + 1)
    if len(inflated) > MAX_INFLATED_BYTES:
        raise origin.too_large(f"the compressed diagram inflates past the limit of {MAX_INFLATED_BYTES // 10**6} MB.")
    return inflated


def _text_of(data: bytes, origin: Origin) -> str:
    marked = next((encoding for mark, encoding in _MARKS.items() if data.startswith(mark)), None)
    if marked:
        if (text := _attempt(data, marked)) is None:
            raise origin.unsupported(f"the file begins as {marked.upper().removesuffix('-SIG')} but is damaged.")
        return text
    if b"\0" in data:
        text = _attempt(data, "utf-16-le" if data[1::2].count(0) > data[::2].count(0) else "utf-16-be")
        # A stray NUL in other text would decode too, but to no spaces, line breaks or arrows.
        if text is None or sum(map(str.isascii, text)) < 2 + len(text) // 20 or not "".join(text.split()).isprintable():
            raise origin.unsupported("this has NUL bytes, so it is binary data and not text.")
        return text
    if (text := _attempt(data, "utf-8")) is not None:
        return text
    if (text := _legacy_text(data)) is None:
        raise origin.unsupported(
            "the text is not in UTF-8, UTF-16, Shift_JIS, CP949 or Windows-1252. Save it as UTF-8."
        )
    return text


def _attempt(data: bytes, encoding: str) -> str | None:
    try:
        return data.decode(encoding)
    except UnicodeError:
        return None


def _looks_western(data: bytes) -> bool:
    """Western text has its accents and curly quotes one or two at a time. Double-byte text has longer runs."""
    runs = re.findall(rb"[\x80-\xff]+", data)
    if not all(_WESTERN_RUN.fullmatch(run.decode("cp1252", "replace")) for run in runs):
        return False
    like_hangul = all(len(run) == 2 and run[0] <= 0xC8 for run in runs)
    like_kanji = re.search(rb"[\x95-\x97][@\\^_`{|}~]", data)
    return not (like_hangul or like_kanji) or not any(_attempt(data, encoding) for encoding in _LEGACY_SCRIPTS)


def _legacy_text(data: bytes) -> str | None:
    if _looks_western(data):
        return data.decode("cp1252")
    for encoding, ranges in _LEGACY_SCRIPTS.items():
        if text := _attempt(data, encoding):
            codes = [char.encode(encoding, "replace").hex() for char in text if not char.isascii()]
            usual = sum(len(code) == 4 and any(low <= code <= high for low, high in ranges) for code in codes)
            if usual >= 0.8 * len(codes):
                return text
    text = _attempt(data, "cp932")
    return text if text and re.search("[ぁ-んァ-ヶ]", text) else None


def _embedded_model(png: bytes, origin: Origin) -> str:
    for kind, body in _chunks(png):
        keyword, _, value = body.partition(b"\0")
        if kind not in (b"tEXt", b"zTXt", b"iTXt") or keyword not in (b"mxfile", b"mxGraphModel"):
            continue
        compressed = kind == b"zTXt" or (kind == b"iTXt" and value[:1] == b"\1")
        value = {b"tEXt": value, b"zTXt": value[1:], b"iTXt": value[2:].split(b"\0", 2)[-1]}[kind]
        try:
            # Old versions of draw.io left out zlib's header, and wrote a space as "+".
            model = (inflate(value, origin, raw=value[:1] != b"x") if compressed else value).decode(errors="replace")
        except zlib.error:
            raise origin.syntax_error(None, "the draw.io diagram in this PNG is damaged.") from None
        if model.startswith("%"):
            model = unquote(model) if "%20" in model else unquote_plus(model)
        return unquote(model) if model.startswith("%") else model
    raise origin.unsupported("this is a PNG image with no draw.io diagram embedded in it.")


def _chunks(png: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Pillow would inflate text chunks itself, and refuses the headerless ones of old draw.io files."""
    position = len(_PNG)
    while position + 8 <= len(png):
        length, kind = struct.unpack_from(">I4s", png, position)
        yield kind, png[position + 8 : position + 8 + length]
        position += length + 12
