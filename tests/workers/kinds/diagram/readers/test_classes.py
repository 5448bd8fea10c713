import pytest

from tests.workers.kinds.diagram.readers.summaries import homes, labels, links, refusal, understood


def classes(body):
    return understood(f"classDiagram\n{body}")


@pytest.mark.parametrize(
    ("relation", "tail", "line", "head"),
    [
        ("<|--", "triangle", "solid", "none"),
        ("..|>", "none", "dashed", "triangle"),
        ("*--", "diamond", "solid", "none"),
        (" o-- ", "hollow_diamond", "solid", "none"),
        ("--o ", "none", "solid", "hollow_diamond"),
        ("-->", "none", "solid", "open"),
        ("<..", "open", "dashed", "none"),
        ("--", "none", "solid", "none"),
        ("..", "none", "dashed", "none"),
        ("<|--|>", "triangle", "solid", "triangle"),
        ("()--", "ring", "solid", "none"),
    ],
)
def test_each_relation_has_its_uml_arrow(relation, tail, line, head):
    manifest = classes(f"foo{relation}oven : a: b")
    (edge,) = manifest.edges
    assert (links(manifest), edge.tail, edge.line, edge.head) == (["foo > oven: a: b"], tail, line, head)


def test_multiplicities_stand_at_their_own_ends():
    edges = classes('A "1" --> "0..*" B\nA --> "n" B\nA "m" -- B').edges
    assert [(edge.source_label, edge.target_label) for edge in edges] == [("1", "0..*"), ("", "n"), ("m", "")]


@pytest.mark.parametrize(
    ("member", "text", "kind"),
    [
        ("+get(int n) List~List~int~~", "+get(int n) : List<List<int>>", "plain"),
        ("~Map~K, V~ byKey", "~Map<K, V> byKey", "plain"),
        ("+put(List~A~ a, Set~B~ b): void", "+put(List<A> a, Set<B> b) : void", "plain"),
        ("__init__(*args, List<T> x)", "__init__(*args, List<T> x)", "plain"),
        ("draw()*", "draw()", "abstract"),
        ("of()$ Shape", "of() : Shape", "static"),
        ("area() int*", "area() : int", "abstract"),
        ("int count$", "int count", "static"),
        ("<<value object>>", "«value object»", "annotation"),
    ],
)
def test_a_member_reads_the_same_in_a_block_and_after_a_colon(member, text, kind):
    for node in classes(f"class A {{\n  {member}\n}}\nB : {member}").nodes:
        assert [(row.text, row.kind) for row in node.rows] == [(text, kind)]


def test_annotations_come_first_and_a_divider_parts_attributes_from_methods():
    (node,) = classes("class A <<x>> {\nrun()\nint n\n}\n<<y>> A").nodes
    assert [row.text or row.kind for row in node.rows] == ["«x»", "«y»", "int n", "divider", "run()"]


def test_a_generic_class_is_named_without_its_parameters():
    manifest = classes('class Box~K, V~["Crate"]\n`A b!` --> Box\nx-y.z <|-- Box~T~')
    assert labels(manifest) == ["Crate<K, V>", "A b!", "x-y.z"]


def test_namespaces_nest_by_dots_and_by_blocks():
    manifest = classes(
        'X --> A\nnamespace A.B { class X }\nnamespace A["Top"] {\nnamespace C {\nclass A\nnote "n"\n}\n}'
    )
    assert homes(manifest) == {"X": "B", "A": "C", "n": "C", "B": "Top", "C": "Top"}


def test_each_lollipop_has_an_interface_of_its_own():
    assert labels(classes("A --() api\nB --() api")) == ["A", "api", "B", "api"]


def test_notes_styles_and_links_are_understood():
    manifest = classes(
        'direction RL\nclass A:::hot\nclass B\nnote for A "a\\nb"\ncssClass "A,B" hot\nclassDef hot fill:#f00\n'
        'link A "https://example.com" "tip"\ncallback B "f"\nclick A call f()'
    )
    assert (manifest.direction, links(manifest)) == ("RL", ["a\nb > A"])
    assert [node.style.fill for node in manifest.nodes] == ["#ff0000", "#ff0000", None]


def test_a_body_that_is_never_closed_does_not_swallow_the_next_class():
    assert refusal("classDiagram\nclass A {\n+x\nclass B {\n+y\n}") == 'line 2: "{" is never closed in `class A {`.'
