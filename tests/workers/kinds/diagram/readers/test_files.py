import subprocess
import sys
import unicodedata

import pytest

from tests.workers.kinds.diagram.readers.summaries import links, refusal, understood
from workyard.schemas.errors import InvalidInput
from workyard.workers.kinds.diagram.readers import decode, read
from workyard.workers.kinds.diagram.readers.files import fenced

SAMPLES = {
    "flowchart": 'flowchart LR\n  subgraph s["WORD"]\n    A["Pay (now)"] -->|"ok"| B\n  end\n',
    "sequence": "sequenceDiagram\n  A ->> B: WORD\n  loop daily\n    B -->> A: ok\n  end\n",
    "dot": 'digraph {\n  a -> b [label="WORD"]\n}\n',
    "arrows": 'Zone\n  - WORD\n  - B\n"A, B" -> WORD: ok\n',
    "steps": "1. WORD\n2. Done?\n  - No: go to step 1\n3. Ship\n",
}
VARIANTS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-le"),
    "shift_jis": lambda text: text.encode("shift_jis"),
    "decomposed": lambda text: unicodedata.normalize("NFD", text).encode(),
    "tabs": lambda text: text.replace("  ", "\t").encode(),
    "spacing": lambda text: ("\n" + text.replace(" ", "  ").replace("\n", " \n\n")).encode(),
    "no-break spaces": lambda text: text.replace(" ", "\xa0").encode(),
    "smart quotes": lambda text: "".join(p + "“”"[i % 2] for i, p in enumerate(text.split('"')))[:-1].encode(),
    "colour codes": lambda text: f"\x1b[1m{text}\x1b[0m".encode(),
    "fence": lambda text: f"```\n{text}```\n".encode(),
}
README = (
    "# Shop\n\n```python\nx = 1\n```\n\n## Flow\n\n```mermaid\ngraph TD\nA --> B\n```\n\n"
    "- item\n\n  ~~~dot\n  digraph { c -> }\n  ~~~\n"
)


@pytest.mark.parametrize("sample", SAMPLES)
def test_ordinary_variants_of_a_file_give_the_same_diagram(sample):
    text = SAMPLES[sample].replace("WORD", "データ確認")
    expected = understood(text)
    assert expected.edges
    assert [name for name, vary in VARIANTS.items() if understood(decode(vary(text), source="f")) != expected] == []


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_line_above_the_diagram_is_its_title(sample):
    text = SAMPLES[sample]
    assert understood(f"Our shop\n\n{text}") == understood(text).model_copy(update={"title": "Our shop"})


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("주문 → 결제", "cp949"),
        ("A -> 웹", "cp949"),
        ("受注 → 出荷", "cp932"),
        pytest.param("A -> 本", "cp932", marks=pytest.mark.xfail(strict=True, reason='It is also cp1252 for "–{".')),
        ("Заказ -> Оплата", "cp1251"),
        ("Café -> “Größe”", "cp1252"),
    ],
)
def test_even_a_short_text_in_a_legacy_encoding_is_decoded(text, encoding):
    assert decode(text.encode(encoding), source="f") == text


@pytest.mark.parametrize("character", "→⇒↔✓°×é…🚀Жあ中한~+")
@pytest.mark.parametrize("before", ["A", "A -> B\n" * 50_000], ids=["short", "long"])
def test_utf_8_is_never_taken_for_another_encoding(before, character):
    text = f"{before} {character} B"
    assert decode(text.encode(), source="f") == text


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf \r\n", "is empty"),
        (b"%PDF-1.7", "a PDF"),
        (b"\xff\xd8\xff\xe0", "a JPEG"),
        (bytes(range(256)), "binary"),
        (b"A -> B\0\nB -> C", "NUL"),
        (b"\xff\xfea", "UTF-16"),
    ],
)
def test_a_file_that_is_no_text_is_refused_by_cause(data, cause):
    with pytest.raises(InvalidInput, match=rf"^f\.txt.*{cause}"):
        decode(data, source="f.txt")


def test_markdown_splits_into_its_diagrams_with_their_lines_and_headings():
    assert [(block.text, block.first_line, block.title) for block in fenced(README)] == [
        ("graph TD\nA --> B\n", 10, "Flow"),
        ("digraph { c -> }\n", 17, "Flow"),
    ]


def test_an_error_in_a_block_names_its_line_in_the_file():
    assert refusal("# Flow\n\n```dot\ndigraph { c -> }\n```", source="README.md").startswith("README.md, line 4: ")


def test_reading_markdown_takes_the_first_diagram_and_reports_the_others():
    reading = read(README)
    assert (reading.manifest.title, links(reading.manifest)) == ("Flow", ["A > B"])
    assert [entry[:8] for entry in reading.unread] == ["line 17:"]


def test_decoding_a_file_loads_no_parser():
    script = "import sys; from workyard.workers.kinds.diagram.readers import decode; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"lark", "lxml", "pydantic", "markdown_it", "PIL", "pygraphviz"} & set(loaded)


def test_a_stray_control_character_does_not_make_a_file_binary():
    data = b"flowchart LR\n    A[Take the order] --> B[Ship\x08 it to the customer]\n"
    text = decode(data + b"    B --> C[Send the invoice] --> D[Close the order]\n", source="f")
    assert read(text).manifest.nodes[1].label == "Ship it to the customer"


def test_a_fenced_diagram_of_an_unsupported_type_is_refused_with_its_line():
    assert refusal("# Sales\n```mermaid\npie\n```", "UNSUPPORTED_INPUT_TYPE").startswith("line 3: Mermaid pie")
