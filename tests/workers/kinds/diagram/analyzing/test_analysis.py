import hashlib

import pytest

from tests.workers.kinds.diagram.studio import SHOP, links
from workyard.schemas.errors import InvalidInput
from workyard.workers.kinds.diagram.analyzing import analysis
from workyard.workers.kinds.diagram.delivering.names import base_name
from workyard.workers.kinds.diagram.inputs.hashing import input_hash
from workyard.workers.kinds.diagram.inputs.request import DiagramRequest
from workyard.workers.kinds.diagram.inputs.sources import Sources
from workyard.workers.kinds.diagram.manifests.manifest import Manifest
from workyard.workers.kinds.diagram.settings import DiagramSettings

SETTINGS = DiagramSettings()


def reading_of(text):
    return Sources(DiagramRequest(text=text), SETTINGS, 50).reading


def figures(text):
    return analysis.measure(text, reading_of(text), SETTINGS)


@pytest.mark.parametrize(
    ("entities", "grade"),
    [(5, ("simple", 85, 3)), (6, ("moderate", 90, 4)), (15, ("moderate", 90, 4)), (16, ("complex", 95, 5))],
)
def test_the_number_of_entities_sets_complexity_threshold_and_iterations(entities, grade):
    found = figures(" -> ".join(f"n{number}" for number in range(entities)))
    assert (found.complexity, found.quality_threshold, found.max_iterations) == grade
    assert (found.entities, found.relationships) == (entities, entities - 1)


@pytest.mark.parametrize(
    ("text", "template"),
    [
        ("Login flow: Open -> Sign in -> Done", "simple-flowchart"),
        ("flowchart LR\nA --> B", "simple-flowchart"),
        ("承認フロー: 申請 → 承認 → 完了", "simple-flowchart"),
        ("배포 절차: 빌드 → 배포", "simple-flowchart"),
        ("Architecture\nWeb -> API, Cache", "basic-architecture"),
        ("システム構成: Web、API、DB", "basic-architecture"),
        ("sequenceDiagram\nA->>B: hi\nB->>A: ho", "simple-sequence"),
        ("타임라인: 주문, 결제, 배송", "simple-sequence"),
        ("A -> B -> C", None),
        ("Overflow -> Drain", None),
        ("Flow: A -> B -> C -> D", None),
        ("Azure flow: A -> B", None),
        ("Flow: App Service -> Cosmos DB", None),
        ("flowchart LR\nsubgraph G\nA --> B\nend", None),
        ("flowchart LR\nA --> B --> A", None),
    ],
)
def test_the_fast_path_needs_few_entities_no_group_no_azure_and_a_template(text, template):
    found = figures(text)
    assert (found.template if found.fast_path_eligible else None) == template


@pytest.mark.parametrize(
    ("text", "kind", "expected"),
    [
        ("Release process: build, test, ship", "graph", ["build>test", "test>ship"]),
        ("Draw a flowchart of wash, dry and fold.", "graph", ["wash>dry", "dry>fold"]),
        ("申請、承認、完了のフローを作成してください", "graph", ["申請>承認", "承認>完了"]),
        ("Architecture: Web, API, DB, Cache, Mail", "graph", ["Web>API", "Web>DB", "Web>Cache", "Web>Mail"]),
        ("Sequence: User, App, Bank", "sequence", ["User>App", "App>Bank"]),
        ("Timeline: a, b, c, d, e", "graph", []),
        ("Process team: Ann, Bob", "graph", []),
        ("Architecture: Web -> API -> DB", "graph", ["Web>API", "API>DB"]),
    ],
)
def test_a_template_connects_bare_names_and_nothing_else(text, kind, expected):
    manifest = reading_of(text).manifest
    assert (manifest.type, links(manifest)) == (kind, expected)


def test_the_fast_path_skips_the_manifest_review_and_gives_the_same_bytes(studio, monkeypatch):
    text, fast = "Login flow: Open -> Sign in -> Done", studio()
    quick = fast.draw(text)
    assert fast.phases(quick) == ["analyzing", "manifest_creating", "svg_generating", "svg_reviewing"]
    monkeypatch.setenv("WORKYARD_DIAGRAM_FAST_PATH", "false")
    standard = studio()
    slow = standard.draw(text)
    assert (len(standard.phases(slow)), standard.svg(slow)) == (5, fast.svg(quick))


def test_an_analysis_is_cached_for_a_day_and_changes_nothing_in_the_drawing(studio, shared_server):
    yard = studio()
    first, second = yard.draw(SHOP), yard.draw(SHOP, fresh=True)
    assert [yard.context(result).analysis.cached for result in (first, second)] == [False, True]
    assert yard.svg(first) == yard.svg(second)
    (key,) = shared_server.client.keys(yard._store.key("cache", f"*{first.output['input_hash']}"))
    assert 23 * 3600 < shared_server.client.ttl(key) <= 24 * 3600


def test_a_text_is_hashed_as_nfc_trimmed_with_inner_spaces_collapsed():
    inner = hashlib.sha256("Café -> B\n  C".encode()).hexdigest()
    assert (
        input_hash("\n Cafe\u0301   ->  B\r\n  C  \n", ["b", "a"])
        == hashlib.sha256(f"{inner}|a|b".encode()).hexdigest()
    )
    assert len({input_hash(text, []) for text in ("A\n  B", "A\n    B", "A\nB", "A B")}) == 4


def test_an_equal_request_gives_the_same_job_while_it_runs_and_once_it_is_completed(studio):
    yard = studio()

    def start(text="A -> B", **fields):
        return yard.manager.start("diagram", {"text": text, **fields}).id

    first = start()
    assert start(" A   ->  B\n") == first
    yard.work()
    assert start() == first
    assert len({first, start(name="x"), start(save_manifest=True), start("A -> C"), start(fresh=True)}) == 5


def test_texts_that_hash_alike_but_read_differently_are_different_jobs(studio):
    yard, texts = studio(), ("- A\n  - B\n  - C\nB -> C", "  - A\n  - B\n  - C\nB -> C")
    assert input_hash(texts[0], []) == input_hash(texts[1], [])
    assert [yard.draw(text).output["groups"] for text in texts] == [1, 0]


def test_a_partial_job_is_not_reused(studio):
    yard, text = studio(), "The API calls Billing. Nobody knows why, or whether it should."
    assert yard.draw(text).id != yard.draw(text).id


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        ("flowchart LR\nA --> B\nB[Pay --> C", "SYNTAX_ERROR", "line 3"),
        ("gantt\ntitle Plan", "UNSUPPORTED_INPUT_TYPE", "gantt"),
        ("  \n", "INVALID_INPUT", "nothing to draw"),
        ("Something about how it all hangs together, you know.", "MODEL_NOT_SET", "WORKYARD_MODEL"),
        ("\n".join(f"a{number} -> b" for number in range(1000)), "LIMIT_EXCEEDED", "WORKYARD_DIAGRAM_MAX_NODES"),
    ],
    ids=["syntax", "type", "empty", "prose", "large"],
)
def test_bad_input_is_refused_before_anything_is_queued(studio, text, code, words):
    yard = studio()
    with pytest.raises(InvalidInput, match=words) as refusal:
        yard.manager.start("diagram", {"text": text})
    assert (refusal.value.code, yard.manager.list().items) == (code, [])


@pytest.mark.parametrize(
    ("given", "title", "name"),
    [
        ("My Diagram_v2.drawio.svg", "Title", "my-diagram-v2"),
        ("OrderFlow", "", "order-flow"),
        ("../../etc/passwd", "", "etc-passwd"),
        (None, "注文 フロー / 결제", "注文-フロー-결제"),
        ("..", "PostgreSQL's life", "postgresqls-life"),
        (None, "word " * 40, "-".join(["word"] * 10)),
        (None, "!!!", "diagram"),
    ],
)
def test_a_name_is_kebab_case_and_stays_in_its_folder(given, title, name):
    assert base_name(given, Manifest(title=title)) == name
