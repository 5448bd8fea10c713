import pytest

from tests.workers.kinds.diagram.readers.summaries import homes, labels, links, refusal, understood
from workyard.workers.kinds.diagram.readers import read


def states(body):
    return understood(f"stateDiagram-v2\n{body}")


def test_each_composite_state_has_its_own_start_and_end():
    manifest = states("[*] --> A\nA --> [*]\nB --> [*]\nstate A {\n[*] --> a\na --> [*]\n}")
    marks = [(node.shape, node.group) for node in manifest.nodes if not node.label]
    assert marks == [("start", None), ("end", None), ("start", "A"), ("end", "A")]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("A-->B", ["A > B"]),
        ("A --> B : at 10:30 [n > 1] / go(); %% why", ["A > B: at 10:30 [n > 1] / go()"]),
        ('state "Long name" as A\nA --> B\nB: **Bold** List<T>', ["Long name > Bold List"]),
        ("/a/b,c --> 待機中: 開始", ["/a/b,c > 待機中: 開始"]),
        ("state --> note\nstyle --> class", ["state > note", "style > class"]),
        ("hide empty description\nscale 350 width\n# a comment\nA --> B", ["A > B"]),
        ('state "Outer" as O\n{\na\n}\nO --> O', ["Outer > Outer"]),
    ],
)
def test_transitions_join_states_by_the_names_that_are_shown(body, expected):
    assert links(states(body)) == expected


def test_the_first_description_names_a_state_and_the_others_are_its_rows():
    (node,) = states("A: Idle\nA: entry / dim\nA: exit / wake").nodes
    assert (node.label, [row.text for row in node.rows]) == ("Idle", ["entry / dim", "exit / wake"])


def test_choices_forks_and_joins_have_a_shape_and_no_name():
    manifest = states("c --> f\nstate c <<choice>>\nstate f <<fork>>\nstate j [[join]]")
    assert [(node.shape, node.label) for node in manifest.nodes] == [("decision", ""), ("bar", ""), ("bar", "")]


def test_a_state_belongs_to_the_composite_that_mentions_it_last_and_never_to_one_inside_it():
    manifest = states("state A {\nx\nstate B {\ny --> A\n}\n}\nstate C {\nx\n}\nx --> y")
    assert homes(manifest) == {"x": "C", "y": "B", "B": "A"}


def test_dividers_make_concurrent_regions_with_a_start_each():
    manifest = states("state A {\ndirection LR\n[*] --> a\n--\n[*] --> b\n}")
    composite, first, second = manifest.groups
    assert (composite.direction, first.kind, second.parent) == ("LR", "region", "A")
    assert [node.group for node in manifest.nodes] == [first.id, first.id, second.id, second.id]


def test_a_note_is_anchored_beside_its_state():
    manifest = states("state P {\nA\n}\nnote right of A\n  one: 1\n  two\nend note\nNote left of A : three")
    assert links(manifest) == ["A > one: 1\ntwo", "three > A"]
    assert ({edge.line for edge in manifest.edges}, set(homes(manifest).values())) == ({"anchor"}, {"P"})


def test_classes_style_states():
    manifest = states("classDef hot fill:#f00\nA:::hot --> B\nC\nclass B, end hot\nstyle C fill:#00f")
    assert [node.style.fill for node in manifest.nodes] == ["#ff0000", "#ff0000", "#0000ff"]


def test_a_name_that_a_space_cuts_short_is_pointed_out():
    reading = read("stateDiagram\nLogged out --> Home")
    assert labels(reading.manifest) == ["Logged", "out", "Home"]
    assert reading.notes[0].startswith('A space ends the name "Logged"')


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("state A {\na", 'line 2: `A` has no "}".'),
        ("A\n}", 'line 3: "}" has no "{" to close.'),
        ("A\n--\nB", 'line 3: "--" belongs inside a composite state.'),
        ("A -> B", 'line 2: "->" is not expected in `A -> B`.'),
    ],
)
def test_a_syntax_error_names_its_line(body, message):
    assert refusal(f"stateDiagram\n{body}") == message
