from itertools import product
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.orchestrator.chat.table import read_table, set_scene, try_out, with_ids
from workyard.orchestrator.chat.clauses import language_of
from workyard.orchestrator.chat.history import History
from workyard.orchestrator.chat.references import Scene
from workyard.orchestrator.chat.rules import route

HERE = Path(__file__).parent
UTTERANCES = read_table(HERE / "utterances.tsv")
PHRASINGS = read_table(HERE / "phrasings.tsv")


def test_every_utterance_is_routed_right_and_none_cancels_by_mistake(yard):
    trials = [try_out(yard, *row) for row in UTTERANCES]
    assert [trial for trial in trials if not trial.right or trial.canceled_by_mistake] == []
    assert {language_of(trial.text, "en") for trial in trials} == {"en", "ko", "ja"}


def test_nine_in_ten_utterances_written_without_sight_of_the_rules_are_routed_right(yard):
    trials = [try_out(yard, *row) for row in read_table(HERE / "unseen.tsv")]
    assert sum(trial.right for trial in trials) >= 0.9 * len(trials) > 0
    assert not any(trial.canceled_by_mistake for trial in trials)


def test_every_phrasing_is_routed_right(yard):
    ids = set_scene(yard, "c")
    scene = Scene(yard.manager.list().items[::-1], History(yard._store, "c").read())
    routes = [(label, text, route(with_ids(text, ids), scene)) for label, text in PHRASINGS]
    assert [
        row for row in routes if row[0] != (row[2].kind if row[2].intent == "start" else row[2].intent or "none")
    ] == []


def test_no_command_cancels_once_it_is_quoted_reported_put_off_or_taken_back():
    commands = [text for label, text in UTTERANCES if label == "cancel:weather" and text[-1] not in ".!?？"]
    frames = ['"{}"', "「{}」", "Tom wrote {}", "{}, or not", "{} if it fails", "If it fails, {}", "{}? No.", "{} nope"]
    frames += ["{} 라고 하지 않았어", "만약 실패하면 {}", "{}とは言っていない", "失敗したら{}", "Explain this: {}"]
    frames += ["{}, in five minutes", "At noon, {}", "{}, as soon as it is done", "{}. Maybe", "{}, should I?"]
    frames += ["Let it finish, then {}", "{}, but first show me the result", "{}, the login one"]
    frames += ["On error, {}", "{}, should it fail", "{}, 끝나면", "실패 시, {}", "失敗した時は、{}"]
    routes = {text: route(text, Scene()) for text in (frame.format(c) for frame, c in product(frames, commands))}
    assert len(routes) > 100
    assert [text for text, found in routes.items() if found.intent == "cancel" and not found.doubt] == []


WORDS = sorted({word for _, text in UTTERANCES for word in text.split()} | set("\"'`\0\n,?「」#"))


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=3), max_size=12), st.sampled_from([" ", ""]))
def test_any_text_has_a_route(words, gap):
    assert route(gap.join(words), Scene()).intent in (None, "start", "status", "cancel", "result", "list")


@pytest.mark.parametrize("piece", ["please ", "the a ", "-", " ", "\n", "'", "graph ", "취소", "a->"])
def test_a_megabyte_of_one_thing_starts_a_job(piece):
    assert route(f"cancel {piece * (1_000_000 // len(piece))} it", Scene()).intent == "start"


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Browser -> API -> Postgres 그려줘", "ko"),
        ("Translate 안녕 to English", "en"),
        ("Redisの用途は？", "ja"),
        ("進捗", "ja"),
        ("status", "en"),
        ("3fa85f64", "as before"),
    ],
)
def test_a_language_is_told_by_its_own_words(text, language):
    assert language_of(text, "as before") == language
