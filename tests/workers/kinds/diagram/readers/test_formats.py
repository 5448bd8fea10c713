import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.workers.kinds.diagram.readers.summaries import links, refusal, understood
from workyard.schemas.errors import InvalidInput
from workyard.workers.kinds.diagram.readers import Limits, decode, read

OPENINGS = [
    "",
    "1. ",
    "flowchart TD\n",
    "sequenceDiagram\n",
    "<mxfile>",
    "<!-- workyard diagram manifest, version 1 -->\n",
]
PIECES = [
    *"AB12 \n\n\t\"“”'`[](){}<>|&;:,.?#%@-=*\\/→。\0",
    *["-->", "->>", " -> ", "\nend\n", "\nsubgraph A\n", "\nloop ", "\nelse", "\nbox ", "\nparticipant ", "\nstyle "],
    *["Note over A:", "@{", ":::", "\n2. ", "\n  - ", "yes: ", "if ", "go to step 1", " calls ", " contains ", " and "],
    *["\n## Nodes\n", "\n## Timeline\n", "| Id | Label |\n", "```", "---\n"],
]


def assert_whole(manifest):
    ids = [part.id for part in manifest.nodes + manifest.groups]
    groups = {group.id for group in manifest.groups} | {None}
    assert len(ids) == len(set(ids))
    assert {end for edge in manifest.edges for end in (edge.source, edge.target)} <= set(ids)
    assert {node.group for node in manifest.nodes} | {group.parent for group in manifest.groups} <= groups


def assert_read_or_refused(text):
    try:
        manifest = read(text).manifest
    except InvalidInput as error:
        message = error.message
    else:
        assert_whole(manifest)
        return
    assert len(message.splitlines()) == 1


@pytest.mark.parametrize("opening", OPENINGS)
@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join) | st.text())
def test_any_text_gives_a_whole_manifest_or_our_own_error(opening, text):
    assert_read_or_refused(opening + text)


@settings(derandomize=True, database=None, deadline=None, max_examples=15)
@given(st.lists(st.sampled_from([*PIECES, " subgraph cluster_a {A} ", " [label="]), max_size=6).map("".join))
def test_any_dot_gives_a_whole_manifest_or_our_own_error(text):
    assert_read_or_refused(f"digraph {{ A {text} }}")


@settings(derandomize=True, database=None, deadline=None)
@given(st.sampled_from([b"", b"\x89PNG\r\n\x1a\n\0\0\0\x20zTXtmxfile\0", b"\xff\xfe"]), st.binary())
def test_any_bytes_give_text_or_our_own_error(opening, data):
    try:
        text = decode(opening + data, source="f")
    except InvalidInput as error:
        text = error.message
    assert isinstance(text, str)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("gitGraph\ncommit", "Mermaid gitGraph"),
        ("---\ntitle: x\n---\nkanban\nTodo", "Mermaid kanban"),
        ('pie title Pets\n"a": 1', "Mermaid pie"),
        ("@startuml\nA -> B\n@enduml", "PlantUML"),
        ('{"nodes": []}', "JSON"),
        ('<svg xmlns="http://www.w3.org/2000/svg"/>', "SVG image"),
    ],
)
def test_other_types_are_refused_by_name(text, name):
    assert name in refusal(text, "UNSUPPORTED_INPUT_TYPE")


@pytest.mark.parametrize("name", ["timeline", "graph", "Graph DB", "digraph"])
def test_a_node_may_be_named_like_a_diagram_type(name):
    assert links(understood(f"{name} -> B")) == [f"{name} > B"]


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("graph TD\nA; B; C; D; E", "4 nodes"),
        ("A -> B, C\nD -> E", "4 nodes"),
        ("graph TD\nA & B --> C & D", "3 edges"),
        ("sequenceDiagram" + "\nA->>B: x" * 4, "3 edges"),
        ("graph TD\nsubgraph a\nsubgraph b\nsubgraph c\nA\nend\nend\nend", "2 levels"),
        ("sequenceDiagram\nloop\nloop\nloop\nA->>B: x\nend\nend\nend", "2 levels"),
        ("- a\n - b\n  - c\n   - d", "2 levels"),
        ("digraph { subgraph cluster_a { subgraph cluster_b { subgraph cluster_c { A } } } }", "2 levels"),
    ],
)
def test_a_diagram_past_a_limit_is_refused_with_that_limit(text, limit):
    assert limit in refusal(text, "LIMIT_EXCEEDED", limits=Limits(nodes=4, edges=3, depth=2))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("opening", "line"),
    [("graph TD\n", "n{0}[Box] -->|x| m{0}\n"), ("sequenceDiagram\n", "A->>B: {0}\n"), ("", "n{0} -> m{0}: x\n")],
)
def test_ten_times_the_text_takes_nowhere_near_a_hundred_times_as_long(opening, line):
    def cost(count):
        text, start = opening + "".join(map(line.format, range(count))), time.process_time()
        assert len(read(text, limits=Limits(nodes=9000)).manifest.edges) == count
        return time.process_time() - start

    assert min(cost(1500), cost(1500)) < 35 * min(cost(150), cost(150))
