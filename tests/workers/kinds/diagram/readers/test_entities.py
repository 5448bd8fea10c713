import pytest

from tests.workers.kinds.diagram.readers.summaries import homes, labels, links, refusal, understood
from workyard.workers.kinds.diagram.readers import Limits


def entities(body):
    return understood(f"erDiagram\n{body}")


@pytest.mark.parametrize(
    ("spellings", "arrow"),
    [
        ("||,1,one,only one", "exactly_one"),
        ("|o,o|,zero or one,one or zero", "zero_or_one"),
        ("}|,|{,1+,many(1),one or more,One Or Many", "one_or_more"),
        ("}o,o{,0+,many,many(0),zero or more,zero or many", "zero_or_more"),
    ],
)
def test_every_spelling_of_a_cardinality_has_its_crows_foot_at_either_end(spellings, arrow):
    for spelling in spellings.split(","):
        first, second = entities(f"A {spelling} to || B : x\nA ||--{spelling} B : y").edges
        assert (first.tail, first.head, second.tail, second.head) == (arrow, "exactly_one", "exactly_one", arrow)


def test_a_relationship_that_does_not_identify_is_dashed():
    edges = entities("A ||--|| B: a\nA 1 to 1 B: b\nA ||..|| B: c\nA 1 optionally to 1 B: d").edges
    assert [edge.line for edge in edges] == ["solid", "solid", "dashed", "dashed"]


@pytest.mark.parametrize(
    ("attribute", "columns"),
    [
        ('decimal(10, 2) price PK,fk "Net; in {EUR}"', ["decimal(10, 2)", "price", "PK, FK", "Net; in {EUR}"]),
        ("string[]? *tags", ["string[]?", "*tags", "", ""]),
        ("list~int~ pk", ["list<int>", "pk", "", ""]),
        ("`long text` 이름 UK %% why", ["long text", "이름", "UK", ""]),
    ],
)
def test_an_attribute_has_a_type_a_name_keys_and_a_comment(attribute, columns):
    (node,) = entities(f"A {{\n{attribute}\nint uk_id }}").nodes
    assert [list(row.columns.values()) for row in node.rows] == [columns, ["int", "uk_id", "", ""]]


def test_an_alias_is_shown_in_place_of_the_name():
    manifest = entities('p||--o{LINE-ITEM : "has #quot;many#quot;"\np[Person]{}\n"a.b"["A **b**"]\n"one thing"')
    assert labels(manifest) == ["Person", "LINE-ITEM", "A b", "one thing"]
    assert links(manifest) == ['Person > LINE-ITEM: has "many"']


def test_subgraphs_and_classes_apply_to_entities():
    manifest = entities("subgraph s [Sales]\nA:::x,hot ||--|| B : r\nend\nclassDef hot fill:#f00")
    assert (homes(manifest), manifest.nodes[0].style.fill) == ({"A": "Sales", "B": "Sales"}, "#ff0000")


def test_an_attribute_without_a_name_is_a_syntax_error():
    assert refusal("erDiagram\nA {\nint\nint b\n}") == "line 3: something is missing at the end of the line in `int`."


def test_rows_are_limited_with_the_nodes():
    text = "erDiagram\nA {\n" + "int a\n" * 41 + "}"
    assert "40 rows (WORKYARD_DIAGRAM_MAX_NODES)" in refusal(text, "LIMIT_EXCEEDED", limits=Limits(nodes=2))
