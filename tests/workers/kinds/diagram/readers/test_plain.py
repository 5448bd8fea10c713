import pytest

from tests.workers.kinds.diagram.readers.summaries import homes, labels, links, refusal, understood
from workyard.workers.kinds.diagram.readers import read


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A->B=>C", ["A > B", "B > C"]),
        ("受付 → 確認、承認：至急", ["受付 > 確認: 至急", "受付 > 承認: 至急"]),
        ("A <- B: pull, push", ["B > A: pull, push"]),
        ("A --retry--> B; B -[async]-> C", ["A > B: retry", "B > C: async"]),
        ("A -> B, C -> D", ["A > B", "A > C", "B > D", "C > D"]),
        ("A -> B, A -> C", ["A > B", "A > C"]),
        ('"Acme, Inc." -> redis:6379', ["Acme, Inc. > redis:6379"]),
        ("Web -> API (Go)\napi -> web", ["Web > API (Go)", "API (Go) > Web"]),
        ("주문\n↓\n배송", ["주문 > 배송"]),
        ("1. A -> B\n2. B -> C", ["A > B", "B > C"]),
        ("Draw A -> B", ["A > B"]),
        ("Web -> API (Go), API -> DB, please", ["Web > API (Go)", "API (Go) > DB"]),
        ("Checkout flow.\nCart -> Pay", ["Cart > Pay"]),
        ("A -> B, C -> D, E -> F", ["A > B", "C > D", "E > F"]),
        ("[Web] -> [API, v2]\n// a comment\n「申請」→【承認】", ["Web > API, v2", "申請 > 承認"]),
        ("申請→承認のフローを作って", ["申請 > 承認"]),
        ("가입 → 로그인 순서도 그려줘", ["가입 > 로그인"]),
        ("Can you draw Web -> Cache for me?", ["Web > Cache"]),
        ("Draw a diagram of Web -> Cache", ["Web > Cache"]),
        ("Could you make a flowchart for Web -> Cache please", ["Web > Cache"]),
        ("Show me Web -> Cache as a diagram", ["Web > Cache"]),
        ("Show menu -> Turn page", ["Show menu > Turn page"]),
        ("Hi, would you draw Web -> Cache?", ["Web > Cache"]),
        ("Could you please sketch Web -> Cache for us, thanks!", ["Web > Cache"]),
        ("Draw Pay -> Approved?", ["Pay > Approved?"]),
        ("Can you draw a flowchart? Pay -> Approved?", ["Pay > Approved?"]),
        ("Order -> Wait for me", ["Order > Wait for me"]),
        ("다이어그램 그려줘: 사용자 -> 서버", ["사용자 > 서버"]),
        ("로그인 순서도를 만들어 주세요: 사용자 -> 서버", ["사용자 > 서버"]),
        ("図を描いて：ユーザー -> サーバー", ["ユーザー > サーバー"]),
    ],
)
def test_arrows_join_what_they_stand_between(text, expected):
    reading = read(text)
    assert (links(reading.manifest), reading.format, reading.unread) == (expected, "arrows", [])


def test_an_arrow_that_points_at_nothing_is_a_syntax_error():
    assert refusal("A -> B\nB ->") == "line 2: an arrow needs a name at each end in `B ->`."


def test_names_get_their_usual_shapes():
    manifest = understood("Customer -> Valid? -> Job queue -> User DB -> User service -> Write to Redis -> 利用者")
    assert [node.shape for node in manifest.nodes] == [
        "person",
        "decision",
        "queue",
        "database",
        "box",
        "box",
        "person",
    ]


def test_indented_lists_and_headings_are_groups():
    manifest = understood("# Shop\n## Cloud\n- Apps\n\t- Web\n- Data: Redis, Files\n## Connections\nWeb -> Data")
    assert homes(manifest) == {"Web": "Apps", "Redis": "Data", "Files": "Data", "Apps": "Cloud", "Data": "Cloud"}
    assert (manifest.title, links(manifest)) == ("Shop", ["Web > Data"])


def test_a_line_that_is_not_understood_is_quoted_with_its_number():
    assert read("A -> B\n\nask Sam about this\nB -> C").unread == ['line 3: "ask Sam about this"']


def test_a_title_may_ask_for_a_sequence():
    manifest = understood("Sequence diagram\nA -> B: ask\nB -> A: reply")
    assert (manifest.type, [step.edge for step in manifest.steps]) == ("sequence", [0, 1])


@pytest.mark.parametrize("text", ["1. Mix\n2. Bake", "Step 1: Mix\nStep 2: Bake", "(1) Mix (2) Bake", "①Mix ②Bake"])
def test_steps_follow_one_another_with_no_invented_start_or_end(text):
    manifest = understood(text)
    assert (labels(manifest), links(manifest)) == (["Mix", "Bake"], ["Mix > Bake"])


@pytest.mark.parametrize(
    ("branches", "yes", "no"),
    [
        (" If yes, go to step 3. If no, return to step 1.", "yes", "no"),
        (" (yes -> 3, no -> 1)", "yes", "no"),
        (" If not, go back to 1.", "yes", "no"),
        ("\n   - Yes: continue\n   - No: step 1", "Yes", "No"),
        ("\n   - Small: go to 3\n   - Large: go to 1", "Small", "Large"),
        (" はいなら3に進む、いいえなら1へ戻る", "はい", "いいえ"),
        (" 예: 3번으로, 아니오: 1번으로 돌아간다", "예", "아니오"),
        (" 是：转到第3步；否：返回第1步", "是", "否"),
        (" No: back to 1. Yes: on to 3.", "Yes", "No"),
        (" If they do, go to step 3; if they don't, return to step 1.", "yes", "no"),
        ("「はい」なら3へ進み、「いいえ」なら①に戻ります。", "はい", "いいえ"),
        (" ある場合は3へ、ない場合は1へ", "ある", "ない"),
        (" 問題なければ③へ、あれば①に戻る", "問題なければ", "あれば"),
        (" 예인 경우 3번으로 진행하고 아니오인 경우 1번으로 돌아간다", "예", "아니오"),
        (" 예면 3로, 아니면 1로 간다", "예", "아니면"),
        (" 예 → 3번, 아니오 → 1번", "예", "아니오"),
        (" 승인되면 3번으로, 반려되면 1번으로 돌아간다.", "승인되면", "반려되면"),
        (" 그렇다면 3번으로 가고, 아니면 1번으로 돌아갑니다.", "그렇다면", "아니면"),
        (" If yes, go to 3. If no, go back to step 1 and fix it.", "yes", "no: fix it"),
        (" Ja: weiter zu Schritt 3. Nein: zurück zu Schritt 1.", "Ja", "Nein"),
    ],
)
def test_a_question_branches_to_the_steps_that_its_answers_name(branches, yes, no):
    manifest = understood(f"1. A\n2. Q?{branches}\n3. C")
    assert set(links(manifest)) == {"A > Q?", f"Q? > C: {yes}", f"Q? > A: {no}"}
    assert manifest.nodes[1].shape == "decision"


def test_a_branch_with_an_action_rejoins_unless_it_jumps_or_ends():
    manifest = understood("1. A\n2. Size?\n - S: pack\n - M: split and go to step 1\n - L: reject\n3. C")
    assert links(manifest)[1:] == [
        "Size? > Pack: S", "Pack > C", "Size? > Split: M", "Split > A", "Size? > Reject: L",
    ]  # fmt: skip


def test_a_condition_becomes_a_decision():
    manifest = understood("1. Test\n2. If tests fail, go to step 1\n3. Ship\n4. Go to step 1")
    assert links(manifest) == ["Test > Tests fail?", "Tests fail? > Test: yes", "Tests fail? > Ship: no", "Ship > Test"]


@pytest.mark.parametrize(
    "step", ["不備があれば1に戻る", "문제가 있으면 1단계로 돌아간다", "If approved, go to 3. If rejected, go to 1."]
)
def test_a_condition_with_a_jump_leads_both_back_and_on(step):
    manifest = understood(f"1. A\n2. {step}\n3. C")
    first, decision, last = (node.id for node in manifest.nodes)
    assert {(e.source, e.target) for e in manifest.edges} == {(first, decision), (decision, first), (decision, last)}


@pytest.mark.parametrize("step", ["버튼을 클릭하면 창이 열린다", "押したら窓が開く", "예약 확인 (예: 호텔)"])
def test_a_step_that_only_sounds_like_a_branch_stays_whole(step):
    assert links(understood(f"1. A\n2. {step}")) == [f"A > {step}"]


@pytest.mark.parametrize("step", ["会議室1へ移動する", "창구 1번으로 이동"])
def test_a_number_that_belongs_to_a_noun_is_not_taken_for_a_step(step):
    assert links(read(f"1. A\n2. {step}\n3. C").manifest) == [f"A > {step}", f"{step} > C"]


@pytest.mark.parametrize(("last", "joins"), [("Done", True), ("Send a rejection", False)])
def test_the_steps_of_one_answer_run_into_the_other_answers_unless_that_is_a_refusal(last, joins):
    manifest = understood(f"1. Q? Yes: go to 2. No: go to 4.\n2. Pack\n3. Ship\n4. {last}")
    assert (f"Ship > {last}" in links(manifest)) == joins


def test_a_branch_may_hold_a_decision_of_its_own():
    manifest = understood("1. Real?\n - Yes: Severe?\n   - Yes: page\n   - No: go to 2\n - No: stop\n2. Log")
    assert set(links(manifest)) == {
        "Real? > Severe?: Yes", "Severe? > Page: Yes", "Severe? > Log: No", "Real? > Stop: No",
    }  # fmt: skip


@pytest.mark.parametrize(
    ("opening", "title"),
    [
        ("Turn this into a flowchart:", ""),
        ("Here are the baking steps. Can you turn them into a flowchart?", "Baking steps"),
        ("How we bake.", "How we bake."),
        ("以下の手順を図にしてください。", ""),
        ("パン作りのフローをお願いします。", "パン作りのフロー"),
        ("다음 절차를 순서도로 그려줘.", ""),
    ],
)
def test_the_words_of_a_request_are_at_most_the_title(opening, title):
    manifest = understood(f"{opening}\n1. Mix\n2. Bake\nThanks!")
    assert (manifest.title, links(manifest)) == (title, ["Mix > Bake"])


def test_a_jump_to_a_missing_step_is_a_syntax_error():
    assert refusal("1. A\n2. Q? Yes: go to step 9") == "line 2: there is no step 9 to go to."


def test_a_jump_that_is_not_understood_is_reported():
    assert read("1. A\n2. Redo step 1 twice").unread == ['line 2: "Redo step 1 twice"']


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A calls B and C.", ["A > B: calls", "A > C: calls"]),
        (
            "The shop API uses Redis. The API writes logs to S3.",
            ["shop API > Redis: uses", "shop API > S3: writes logs"],
        ),
        ("Users connect to the proxy, which calls Auth.", ["Users > proxy: connect", "proxy > Auth: calls"]),
        ("The job reads from and writes to Kafka over TLS.", ["job > Kafka: reads and writes over TLS"]),
        ("Billing is triggered by Cron.", ["Cron > Billing: triggered"]),
        ("First we weigh the box, then we ship it.", ["Weigh the box > Ship it"]),
    ],
)
def test_plain_sentences_are_read_by_rules_and_offered_to_a_model(text, expected):
    reading = read(text)
    assert (links(reading.manifest), reading.unread, reading.wants_model) == (expected, [], True)


def test_sentences_put_things_in_groups():
    manifest = understood("The cluster contains Web and Jobs. The cluster is in the VPC.")
    assert homes(manifest) == {"Web": "cluster", "Jobs": "cluster", "cluster": "VPC"}


@pytest.mark.parametrize(
    "sentence",
    [
        "The API never calls Redis.",
        "It calls Redis.",
        "Web calls Redis or Kafka.",
        "Web sends mail.",
        "図を描いて。",
        "Web calls the API through Envoy.",
        "Each service writes to its own database.",
        "The API calls Billing and emails customers.",
        "The gateway validates tokens.",
        "The cluster contains Web and exposes Grafana.",
        "The API uses a worker that polls Redis.",
        "The app lets users query Postgres.",
        "The API calls Redis first.",
        "Every single request goes from the browser -> API -> DB",
        "リクエストはWeb→API→DBの順に流れます。",
    ],
)
def test_a_sentence_beyond_the_rules_is_quoted_and_not_guessed_at(sentence):
    reading = read(sentence)
    assert (reading.manifest.nodes, reading.unread, reading.wants_model) == ([], [f'line 1: "{sentence}"'], True)


@pytest.mark.parametrize(
    "heading", ["", "System:\n", "Order process\n"], ids=["no heading", "under a group", "under a flow"]
)
@pytest.mark.parametrize(
    "item",
    [
        "フロントエンドはAPIサーバーを呼び出す",
        "WebがDB参照",
        "前端调用后端",
        "웹이 API를 호출한다",
        "Frontend ruft Backend",
        "el cliente llama al servidor",
        "เว็บเรียกใช้เซิร์ฟเวอร์",
        "Gateway dispatches Orders",
        "Web: calls API, reads DB",
        "Web: APIを呼び出す",
    ],
)
def test_a_sentence_in_a_list_is_never_a_box_in_any_language(heading, item):
    reading = read(f"{heading}- {item}")
    assert (reading.manifest.nodes, reading.wants_model) == ([], True)
    assert [quotation.partition(": ")[2] for quotation in reading.unread] == [f'"{item}"']


@pytest.mark.parametrize(
    ("item", "more"),
    [
        ("Azure SQL Database", ""),
        ("auth service (Go, v2)", ""),
        ("在庫管理システム", ""),
        ("問い合わせ", ""),
        ('"the old billing system"', ""),
        ("Redis session cache", "\nAPI -> redis session cache"),
    ],
)
def test_an_item_is_a_name_if_it_is_short_capitalised_quoted_or_named_by_an_arrow(item, more):
    assert [name.lower() for name in homes(understood(f"Cloud\n- {item}{more}"))] == [item.strip('"').lower()]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("WebはAPIを呼び出す\nWeb -> DB\nAPI -> DB", 1),
        ("- 웹: API 호출\n- API: Postgres", 1),
        ("Sequence diagram\n1. Client greets the server", 2),
        ("構成図\n1. WebはAPIを呼び出す", 2),
        ("1. Test\n2. Als de test faalt, terug naar 1", 2),
        ("1. Test\n2. Deploy unless it is Friday", 2),
        ("First we weigh the box. The scale has a battery.", 1),
    ],
)
def test_what_may_hold_a_connection_that_is_not_drawn_is_quoted_and_offered_to_a_model(text, line):
    reading = read(text)
    assert ({quotation.split(":")[0] for quotation in reading.unread}, reading.wants_model) == ({f"line {line}"}, True)


@pytest.mark.parametrize(
    "text", ["Release process:\n- Build\n- Run tests", "Steps:\n- Build the image\n- Run the tests"]
)
def test_bullets_are_steps_if_they_are_names_or_are_called_steps(text):
    assert len(understood(text).edges) == 1
