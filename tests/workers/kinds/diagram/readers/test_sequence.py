import pytest

from tests.workers.kinds.diagram.readers.summaries import homes, links, refusal, understood
from workyard.workers.kinds.diagram.readers import read


def sequence(body):
    return understood(f"sequenceDiagram\n{body}")


def test_participants_keep_their_order_aliases_and_kinds():
    manifest = sequence('participant B as Big Shop\nactor A\nparticipant D@{ "type": "database" }\nA->>api-xray: hi')
    assert [(node.label, node.shape) for node in manifest.nodes] == [
        ("Big Shop", "box"), ("A", "person"), ("D", "database"), ("api-xray", "box"),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("arrow", "expected"),
    [
        ("->>", ("solid", "none", "arrow")),
        ("-->", ("dashed", "none", "none")),
        ("-x", ("solid", "none", "cross")),
        ("--)", ("dashed", "none", "open")),
        ("<<->>", ("solid", "arrow", "arrow")),
        ("-|\\", ("solid", "none", "open")),
    ],
)
def test_each_arrow_keeps_its_line_and_heads(arrow, expected):
    (edge,) = sequence(f"A{arrow}B: x").edges
    assert (edge.source, edge.target, (edge.line, edge.tail, edge.head)) == ("A", "B", expected)


def test_a_message_keeps_colons_and_semicolons_that_start_no_statement():
    manifest = sequence("A->>B: GET: 12 now; fast; B->>A: a#59;<br>b")
    assert links(manifest) == ["A > B: GET: 12 now; fast", "B > A: a;\nb"]


def test_frames_nest_and_hold_their_steps_by_section():
    (loop,) = sequence("loop daily\nalt up\nA->>B: x\nelse down\nNote over A,B: wait\nend\nend").steps
    (alt,) = loop.sections[0].steps
    assert (loop.operator, loop.sections[0].label, alt.operator) == ("loop", "daily", "alt")
    assert [(section.label, section.steps[0].type) for section in alt.sections] == [("up", "message"), ("down", "note")]
    assert alt.sections[1].steps[0].participants == ["A", "B"]


def test_plus_activates_the_receiver_and_minus_deactivates_the_sender():
    steps = sequence("A->>+B: x\nB-->>-A: y").steps
    assert [(step.type, step.participant) for step in steps[1::2]] == [("activate", "B"), ("deactivate", "B")]


def test_create_and_destroy_come_before_their_messages():
    steps = sequence("create participant B\nA->>B: new\ndestroy B\nA-xB: bye").steps
    assert [step.type for step in steps] == ["create", "message", "destroy", "message"]


def test_autonumber_counts_from_its_start_by_its_step():
    manifest = sequence("autonumber 10 5\nA->>B: a\nB->>A: b\nautonumber off\nA->>B: c")
    assert [edge.label for edge in manifest.edges] == ["10. a", "15. b", "c"]


def test_boxes_and_tinted_areas_keep_their_colours():
    manifest = sequence("box Aqua Our side\nparticipant A\nend\nrect rgba(0, 0, 255, .2)\nA->>B: x\nend")
    assert homes(manifest) == {"A": "Our side"}
    assert (manifest.groups[0].style.fill, manifest.steps[0].style.fill) == ("#00ffff", "#ccccff")


def test_a_participant_may_be_named_like_a_keyword():
    assert links(sequence("Parser->>Note: a\nLoop->>Endpoint: b")) == ["Parser > Note: a", "Loop > Endpoint: b"]


@pytest.mark.parametrize("body", ["loop x", "end", "else", "deactivate A", "A->>B hello", "what is this"])
def test_a_broken_statement_is_refused_with_its_line(body):
    assert refusal(f"sequenceDiagram\nA->>B: x\n{body}\nB->>A: y").startswith("line 3: ")


def test_a_hash_starts_a_comment_as_in_mermaid_and_a_note_quotes_it():
    reading = read("sequenceDiagram\nparticipant A AS Ann\nA->>B: open PR #12\nB->>A: merge #35;12")
    assert links(reading.manifest) == ["Ann > B: open PR", "B > Ann: merge #12"]
    assert ['"#12"' in note for note in reading.notes] == [True]


def test_a_placeholder_in_angle_brackets_is_not_taken_for_a_tag():
    assert links(sequence("A->>B: <b>GET</b><br>?code=<code>")) == ["A > B: GET\n?code=<code>"]


def test_a_quoted_name_of_several_words_takes_no_alias_as_in_mermaid():
    assert [node.label for node in sequence('participant "Web App" as W').nodes] == ['"Web App" as W']
