import pytest

from tests.workers.kinds.diagram.readers.summaries import homes, labels, links, refusal, understood
from workyard.workers.kinds.diagram.manifests.manifest import Style
from workyard.workers.kinds.diagram.readers import read


def chart(body):
    return understood(f"flowchart TD\n{body}")


@pytest.mark.parametrize(
    ("written", "shape"),
    [
        ("[x]", "box"), ("(x)", "rounded"), ("([x])", "stadium"), ("[[x]]", "subroutine"), ("[(x)]", "database"),
        ("((x))", "circle"), ("(((x)))", "double_circle"), (">x]", "flag"), ("{x}", "decision"), ("{{x}}", "hexagon"),
        ("[/x/]", "parallelogram"), ("[\\x\\]", "parallelogram_alt"), ("[/x\\]", "trapezoid"),
        ("[\\x/]", "trapezoid_alt"), ('@{ shape: h-cyl, label: "x" }', "queue"),
        ("@{\n  shape: doc\n  label: x\n}", "document"),
    ],
)  # fmt: skip
def test_brackets_and_shape_names_give_the_shape(written, shape):
    (node,) = chart(f"A{written}").nodes
    assert (node.label, node.shape) == ("x", shape)


@pytest.mark.parametrize(
    ("link", "expected"),
    [
        ("-->", ("solid", "none", "arrow", "")),
        ("----", ("solid", "none", "none", "")),
        ("-..->", ("dotted", "none", "arrow", "")),
        ("<==>", ("thick", "arrow", "arrow", "")),
        ("o--x", ("solid", "circle", "cross", "")),
        ("~~~", ("invisible", "none", "none", "")),
        ('-->|"a|b"|', ("solid", "none", "arrow", "a|b")),
        ("-- re-try v1.2 -->", ("solid", "none", "arrow", "re-try v1.2")),
        ("-. maybe .->", ("dotted", "none", "arrow", "maybe")),
        ("== sure ===", ("thick", "none", "none", "sure")),
        ("e1@-->", ("solid", "none", "arrow", "")),
        ("\n  -->", ("solid", "none", "arrow", "")),
    ],
)
def test_each_link_keeps_its_line_heads_and_words(link, expected):
    (edge,) = chart(f"A {link} B").edges
    assert (edge.source, edge.target) == ("A", "B")
    assert (edge.line, edge.tail, edge.head, edge.label) == expected


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ('"a [b] (c); d %% e"', "a [b] (c); d %% e"),
        ("one<br/>two\\nthree", "one\ntwo\nthree"),
        ('"<b>bold</b> <a href=x>link</a>"', "bold link"),
        ('"List<T> of Map#lt;S>"', "List of Map<S>"),
        ('"a <foo>b</foo> <!-- c --> < d > x<5"', "a b < d > x<5"),
        ('"one<br two"', "one"),
        ("\"<span style='display:none'><span>a</span>b</span>c\"", "c"),
        ('"`<*any*> route`"', "<any> route"),
        ('"a<script>x</script>b"', "ab"),
        ('"#quot;a#quot; #9829; &lt;b&gt; ?a=1&copy=2"', '"a" ♥ <b> ?a=1©=2'),
        ('"`**bold** and\n  snake_case_name`"', "bold and\nsnake_case_name"),
        ('"__init__"', "__init__"),
        ("fa:fa-car Drive", "Drive"),
        ("(a) or (b)", "(a) or (b)"),
    ],
)
def test_a_label_loses_its_markup_and_keeps_its_words(written, shown):
    assert labels(chart(f"A[{written}]")) == [shown]


def test_ampersands_join_every_source_to_every_target():
    assert links(chart("A & B & C --> D & E & F")) == [f"{s} > {t}" for s in "ABC" for t in "DEF"]


def test_a_name_may_begin_with_a_keyword():
    assert labels(chart("ending --> styles --> class-a --> subgraphs")) == ["ending", "styles", "class-a", "subgraphs"]


def test_a_node_belongs_to_the_subgraph_that_ends_first():
    manifest = chart(
        'subgraph o[Outer]\nA --> B\nsubgraph "In here"\ndirection LR\nB\nend\nend\nsubgraph Late\nA; C\nend'
    )
    assert homes(manifest) == {"A": "Outer", "B": "In here", "C": "Late", "In here": "Outer"}
    assert [group.direction for group in manifest.groups] == [None, "LR", None]


def test_an_edge_may_end_at_a_subgraph_that_is_declared_later():
    manifest = chart("A --> s\nsubgraph s [Store]\nB --> s\nend")
    assert (labels(manifest), links(manifest)) == (["A", "B"], ["A > Store", "B > Store"])


def test_style_overrides_class_which_overrides_the_default_class():
    manifest = chart(
        "A:::hot --> B --> C\nclassDef default fill:#eee,color:navy\nclassDef hot fill:red,stroke-width:3px;\n"
        "class B hot\nstyle B fill:rgb(0, 128, 0),stroke-dasharray: 5 5\nlinkStyle 1 stroke:#F00"
    )
    assert [node.style for node in manifest.nodes] == [
        Style(fill="#ff0000", text="#000080", stroke_width=3),
        Style(fill="#008000", text="#000080", stroke_width=3, dashed=True),
        Style(fill="#eeeeee", text="#000080"),
    ]
    assert [edge.style.stroke for edge in manifest.edges] == [None, "#ff0000"]


def test_settings_for_an_edge_make_no_node():
    assert labels(chart("A e1@--> B\ne1@{ animate: true }")) == ["A", "B"]


def test_front_matter_gives_the_title_and_directives_are_passed_over():
    manifest = understood("---\ntitle: 'Pay: v2'\n---\n%%{init: {\n'theme': 'dark'}}%%\ngraph RL;A-->B %% why")
    assert (manifest.title, manifest.direction, links(manifest)) == ("Pay: v2", "RL", ["A > B"])


def test_a_click_is_noted_as_left_out():
    assert "click" in read('graph TD\nA\nclick A "https://example.com/a;b"').notes[0]


def test_a_flowchart_without_its_first_line_is_still_mermaid():
    assert links(understood("A[Start] --> B{Ok?}\nB -->|yes| A")) == ["Start > Ok?", "Ok? > Start: yes"]


def test_curly_quotes_are_punctuation_in_chinese():
    assert labels(chart("A[“概念”]")) == ["“概念”"]


@pytest.mark.parametrize("tag", ["<br two", "<T>"])
def test_a_note_names_what_mermaid_hides_as_a_tag(tag):
    (note,) = read(f'graph TD\nA["<b>one</b>{tag}"]').notes
    assert note.startswith(f'"{tag}" is hidden')


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("A\n\nB[Pay --> C\nC --> D[x]", 'flow.mmd, line 4: "[" is never closed in `B[Pay --> C`.'),
        ('A["x]', 'flow.mmd, line 2: a quotation mark is never closed in `A["x]`.'),
        ("A -> B", 'flow.mmd, line 2: "->" is not expected in `A -> B`.'),
        ("A -->", "flow.mmd, line 2: something is missing at the end of the line in `A -->`."),
        ("subgraph S\nA", 'flow.mmd, line 2: `subgraph S` has no "end".'),
        ("%% note\nA\nend", 'flow.mmd, line 4: "end" has no "subgraph" to close.'),
    ],
)
def test_a_syntax_error_names_its_source_and_line(body, message):
    assert refusal(f"flowchart TD\n{body}", source="flow.mmd") == message


def test_an_icon_is_left_out_with_a_note():
    assert "Font Awesome" in read("flowchart LR\nA[fa:fa-car Drive]").notes[0]


def test_the_quotes_that_open_a_label_are_not_shown():
    assert labels(understood('graph TD\nA["a" more] --> B["say \\"hi\\""]')) == ["a more", 'say "hi"']


def test_a_label_whose_id_belongs_to_a_subgraph_is_noted():
    (note,) = read("graph TD\nsubgraph API\nAPI[The server] --> DB\nend").notes
    assert "The server" in note
