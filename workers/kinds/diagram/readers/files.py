"""From a file's bytes to text, and from Markdown to its diagrams. The command line imports this, so it stays light."""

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
# Each further candidate makes a wrong guess on a short text more likely.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp932", "cp949", "cp1251", "cp1252")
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
    import chardet

    encoding = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise origin.unsupported("this has NUL bytes or other control characters, so it is binary data and not text.")
    try:
        return data.decode(encoding)
    except UnicodeError:
        raise origin.unsupported(f"the file looks like {encoding} but is damaged. Save it as UTF-8.") from None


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
