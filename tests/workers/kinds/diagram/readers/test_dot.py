import pytest

from tests.workers.kinds.diagram.readers.summaries import homes, labels, links, refusal, understood
from workyard.workers.kinds.diagram.readers import read


def test_clusters_nest_and_other_subgraphs_only_share_attributes():
    manifest = understood(
        "digraph { rankdir=LR; subgraph cluster_z { label=Z; a; subgraph cluster_i { label=I; b } }"
        ' subgraph cluster_a { label=A; b; c } { node [shape=cylinder]; d } a -> {b d} [label=x]; label="Top" }'
    )
    assert homes(manifest) == {"a": "Z", "b": "I", "c": "A", "I": "Z"}
    assert links(manifest) == ["a > b: x", "a > d: x"]
    assert (manifest.title, manifest.direction, manifest.nodes[3].shape) == ("Top", "LR", "database")


def test_lhead_stops_an_edge_at_a_cluster_that_it_enters():
    manifest = understood("digraph { compound=true; subgraph cluster_x { b; c } edge [lhead=cluster_x]; a -> b -> c }")
    assert {(e.source, e.target): e.target_border for e in manifest.edges} == {
        ("a", "b"): "cluster_x",
        ("b", "c"): None,
    }


def test_records_html_and_escapes_become_plain_lines():
    manifest = understood(
        r'digraph { a; b [shape=record label="<p> x|{y\|z|w}"]; c [label="\N:\lList<T>"]; d [label=""];'
        "e [shape=none label=<<table><tr><td><b>R&amp;D</b></td><td>}</td></tr></table>>] }"
    )
    assert labels(manifest) == ["a", "x\ny|z\nw", "c:\nList<T>", "", "R&D | }"]


def test_an_undirected_graph_has_no_heads_unless_it_asks():
    edges = understood("strict graph { a -- b; a -- b; b -- c [dir=both arrowtail=odot style=dashed] }").edges
    assert [(e.tail, e.head, e.line) for e in edges] == [("none", "none", "solid"), ("circle", "arrow", "dashed")]


def test_colours_are_read_as_graphviz_reads_them():
    manifest = understood(
        'digraph { node [style=filled]; a [color=green]; b [fillcolor="0 1 1"];'
        " c [fillcolor=gray20]; d [fillcolor=red3] }"
    )
    assert [node.style.fill for node in manifest.nodes] == ["#00ff00", "#ff0000", "#333333", "#cd0000"]


def test_what_is_left_out_is_noted():
    reading = read('digraph { a -> b; b [image="b.png"]; s [style=invis]; s -> a [style=invis] }')
    assert links(reading.manifest) == ["a > b"]
    assert len(reading.notes) == 2
    assert "Images" in reading.notes[0]


def test_every_label_that_graphviz_shows_is_kept():
    manifest = understood(
        r'digraph { "two\nlines" -> b [label=l xlabel=x headlabel="1..n" taillabel="\T"]; b [xlabel=out];'
        "c [shape=record label=<{<b>x</b>|y}>] }"
    )
    assert labels(manifest) == ["two\nlines", "b\nout", "x\ny"]
    assert [(e.source_label, e.label, e.target_label) for e in manifest.edges] == [("two\nlines", "l\nx", "1..n")]


def test_a_white_edge_for_a_dark_page_takes_our_colour():
    edges = understood("digraph { bgcolor=black; a -> b [color=white]; a -> c [color=red] }").edges
    assert [edge.style.stroke for edge in edges] == [None, "#ff0000"]


def test_a_second_graph_is_reported_even_on_the_same_line():
    reading = read("digraph { a } digraph two { b }")
    assert labels(reading.manifest) == ["a"]
    assert reading.unread[0].startswith('line 1: "digraph two')


@pytest.mark.parametrize("statement", ["b -> ;", 'b [label="x]', "b -- c", "b [label=<x]"])
def test_a_syntax_error_names_its_line_and_prints_nothing(statement, capfd):
    assert refusal(f"// c\ndigraph {{\n{statement}\nz\n}}", source="g.dot").startswith("g.dot, line 3: ")
    assert capfd.readouterr() == ("", "")


def test_a_graph_that_multiplies_past_the_limit_is_refused():
    names = " ".join(f"n{number}" for number in range(60))
    assert "3,000 edges" in refusal(f"digraph {{ {{{names}}} -> {{{names}}} }}", "LIMIT_EXCEEDED")
