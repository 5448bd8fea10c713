"""A number is a line of the last list that was shown."""

import random
import re

import pytest

from tests.apps.chat import app


@pytest.fixture
def chat(workyard):
    manager = workyard(app).manager
    manager.cancel(manager.handle("Draw Old -> Gone").job_ids[0])
    for name in ("Apple", "Berry", "Cherry", "Damson"):
        manager.handle(f"Draw {name} -> Box")
    return manager


def canceled(manager):
    return {job.id for job in manager.list(status="canceled").items if "Old" not in job.title}


@pytest.mark.parametrize(
    ("messages", "lines"),
    [
        (["status of 3", "cancel 3"], [3]),
        (["3번 상태", "3번 취소해줘"], [3]),
        (["cancel 1", "cancel 2"], [1, 2]),
        (["cancel 1 and 3"], [1, 3]),
        (["cancel 1, 2 and 4"], [1, 2, 4]),
        (["1번이랑 3번 취소해줘"], [1, 3]),
        (["1番と3番をキャンセルして"], [1, 3]),
        (["stop 2", "yes"], [2]),
        (["stop 2"], []),
        (["cancel 5"], []),
        (["cancel 1 and 9"], []),
        (["do not cancel 1 and 3"], []),
        (["cancel it at 2"], []),
        (["cancel 3 too", "no", "cancel 1"], []),
        (["cancel 3 too", "no", "cancel 1", "yes"], [1]),
        (["cancel 3 too", "no, cancel 1", "yes"], [1]),
        (["cancel 3 too", "cancel 1", "yes"], [1]),
        (["cancel 3 too", "1"], [3]),
        (["cancel 3 too", "yes", "cancel 4"], [3, 4]),
        (["3 취소", "아니요", "1번 취소해줘"], []),
        (["status of 2 and 4", "cancel 2"], []),
        (["status of 1 and 2", "cancel the last one"], []),
        (["cancel the last one"], [4]),
        (["cancel", "the second last"], []),
        (["cancel", "the second last", "yes"], [3]),
        (["뒤에서 두 번째 취소해줘", "네"], [3]),
        (["cancel the second from the bottom", "yes"], [3]),
        (["첫 번째랑 세 번째 취소해줘"], [1, 3]),
        (["cancel the first and the third"], [1, 3]),
        (["cancel", "first and third"], [1, 3]),
        (["cancel the 4th"], [4]),
        (["네 번째 취소해줘"], [4]),
        (["cancel 1-3"], []),
        (["cancel 1-3", "yes"], [1, 2, 3]),
        (["cancel 2 to 4", "yes"], [2, 3, 4]),
        (["cancel 1 or 2", "2"], [2]),
        (["2번 말고 3번 취소"], []),
        (["cancel 3 first"], []),
        (["cancel job 3 first"], []),
        (["cancel 2 and 4 first"], []),
        (["cancel 2 and 4 first", "yes"], [2, 4]),
        (["cancel the first 3"], []),
        (["cancel the first 4 jobs"], []),
        (["cancel the second oldest"], []),
        (["cancel", "the second oldest"], []),
        (["retry 3"], []),
        (["approve it"], []),
    ],
)
def test_a_cancel_hits_the_lines_that_it_names(chat, messages, lines):
    listed = chat.handle("What's running?").job_ids
    for message in messages:
        chat.handle(message)
    assert canceled(chat) == {listed[line - 1] for line in lines}
    assert chat.count() == 5


def test_a_list_of_one_line_and_our_own_question_are_lists_too(chat):
    (asked,) = chat.handle("maybe cancel the Cherry diagram").job_ids
    chat.handle("1")
    assert canceled(chat) == {asked}


def test_an_ordinal_may_be_a_part_of_a_name(chat):
    (job,) = chat.handle("Draw Fourth quarter -> Report").job_ids
    assert chat.handle("status of the fourth quarter job").job_ids == [job]


def test_with_no_list_a_cancel_by_number_asks_and_names_the_job(chat):
    reply = chat.handle("cancel job 2")
    assert ("Apple" in reply.text, canceled(chat)) == (True, set())


@pytest.mark.parametrize("seed", range(4))
def test_in_any_conversation_a_cancel_hits_only_a_job_shown_under_that_number(chat, seed):
    chance, shown, offered = random.Random(seed), [], []
    says = ["What's running?", "list jobs", "status of {}", "result of {}", "cancel {}", "cancel {} and {}", "{}"]
    says += [
        "{}번 취소해줘",
        "cancel the diagram",
        "status of the Berry diagram",
        "stop {}",
        "yes",
        "no",
        "Draw X{} -> Y",
    ]
    for _ in range(25):
        message = chance.choice(says).format(chance.randint(1, 4), chance.randint(1, 4))
        before, reply = canceled(chat), chat.handle(message)
        lines = offered if message.isdigit() else shown
        meant = [lines[int(n) - 1] for n in re.findall(r"\d", message) if int(n) <= len(lines)]
        if message != "cancel the diagram":
            assert {job[:8] for job in canceled(chat) - before} <= set(offered if message == "yes" else meant), message
        offered = [re.search(r"[0-9a-f]{8}", line)[0] for line in reply.text.splitlines() if re.match(r"\d+\. ", line)]
        shown = shown if reply.text.startswith(("Should I", "다음 작업")) and shown else offered or shown
