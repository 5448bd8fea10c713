import string
import subprocess
import sys
import threading
from datetime import timedelta

import pytest

from tests.apps.chat import app
from tests.harness.model_server import Fault
from tests.harness.stepped import RealYard
from tests.orchestrator.chat.table import set_scene
from workyard import App
from workyard.orchestrator.chat import graph, history, judge
from workyard.orchestrator.chat.phrases import PHRASES
from workyard.schemas.errors import InvalidInput
from workyard.schemas.jobs import STATUSES


class Talk:
    def __init__(self, yard):
        self.yard = yard
        self.ids = set_scene(yard, "default")

    def __call__(self, *messages):
        return [self.yard.manager.handle(message) for message in messages][-1]

    def names(self, job_ids):
        return [name for name, job_id in self.ids.items() if job_id in job_ids]

    @property
    def canceled(self):
        return self.names([job.id for job in self.yard.manager.list(status="canceled").items])


@pytest.fixture
def talk(yard):
    return Talk(yard)


@pytest.fixture
def with_model(server, model_server):
    model_server.default = {"intent": "task"}
    with RealYard(app, server, **model_server.settings) as yard:
        made = Talk(yard)
        model_server.requests.clear()
        made.model = model_server
        yield made


@pytest.mark.parametrize(
    ("answer", "canceled"),
    [
        ("1", ["login"]),
        ("the second one", ["weather"]),
        ("the login one", ["login"]),
        ("마지막 거", ["weather"]),
        ("全部", ["login", "weather"]),
        ("yes", []),
        ("3", []),
        ("neither", []),
        ("not the first", []),
        ("what's the status of the first?", []),
        ("Draw the first login", []),
    ],
)
def test_a_cancel_that_could_mean_several_jobs_asks_which(talk, answer, canceled):
    question = talk("cancel the job")
    assert (question.intent, talk.names(question.job_ids), talk.canceled) == (None, ["login", "weather"], [])
    talk(answer)
    assert talk.canceled == canceled


@pytest.mark.parametrize("request_", ["cancel the job", "cancel everything"])
def test_a_sentence_that_only_mentions_jobs_is_no_choice_of_what_to_cancel(talk, request_):
    answers = ["all right", "that's all, thanks", "I need the login one", "I still want both", "I like the second one"]
    answers += ["show me the login one", "ok, let me check", "first let me look", "다 보여줘", "全部見せて", "両方いる"]
    for answer in answers:
        assert talk(request_).intent is None
        talk(answer)
        assert talk.canceled == [], answer
        talk("no")
    talk(request_, "it is the login one", "yes do it")
    assert talk.canceled == ["login"]


def test_a_yes_cancels_only_what_was_just_asked_about(talk, monkeypatch):
    talk("forget it", "no", "yes")
    talk("forget it", "status", "yes")
    with monkeypatch.context() as later:
        later.setattr(graph, "QUESTION_LASTS", timedelta(0))
        talk("forget it", "yes")
    assert talk.canceled == []
    talk("cancel all my jobs", "네")
    assert talk.canceled == ["login", "weather"]


def test_it_is_the_job_last_talked_about_and_never_slides_to_another(talk):
    talk("how is the sales report job?")
    assert "nothing to cancel" in talk("cancel it").text
    talk("status of the payroll job", "cancel it")
    assert talk.canceled == []
    talk("is the login job done?", "thanks", "cancel it", "cancel it")
    assert talk.canceled == ["login"]


@pytest.mark.parametrize("again", ["cancel", "stop the job", "취소해줘", "キャンセルして"])
def test_a_cancel_said_twice_asks_before_it_takes_the_only_other_job(talk, again):
    question = talk("cancel it", again)
    assert (question.intent, talk.names(question.job_ids), talk.canceled) == (None, ["login"], ["weather"])


def test_a_job_is_found_by_words_of_its_request_that_its_title_lacks(talk):
    started = talk(f"Write {'a long, ' * 20}essay on otters")
    talk("status of the first job")
    assert talk("cancel the otter job").job_ids == started.job_ids
    assert talk.canceled == []


def test_a_conversation_reaches_another_ones_jobs_only_by_id(talk, yard):
    def as_bob(text):
        return yard.manager.handle(text, conversation="bob")

    for text in ("cancel my last job", "cancel the login job", "list jobs", "cancel everything"):
        assert as_bob(text).job_ids == []
    assert as_bob(f"status of {talk.ids['login']}").job_ids == [talk.ids["login"]]
    assert talk.canceled == []
    as_bob(f"cancel {talk.ids['weather'][:8].upper()}")
    assert talk.canceled == ["weather"]


def test_a_result_is_summed_up_with_its_files_in_the_users_language(talk, yard):
    assert "no result yet" in talk("show the result").text
    talk("Make it explode")
    yard.work()
    assert "It exploded" in talk("結果を見せて").text
    assert talk("다이어그램 보여줘").text.endswith("완료.\n파일: picture.svg")
    assert talk("result of the sales job").text.endswith("completed.\nDone: Write the quarterly sales report")
    assert talk.names(talk("list completed jobs").job_ids) == ["report", "login", "weather"]


@pytest.mark.parametrize("text", ["A -> B 그려줘", "A -> B를 다이어그램으로 만들어 주세요", "A -> B を図にして"])
def test_the_request_is_no_part_of_the_last_node(yard, text):
    (job_id,) = yard.manager.handle(text).job_ids
    assert yard.manager.checkpoints(job_id)[0].state == {"text": "A -> B"}


def test_with_no_model_a_task_is_refused_with_the_setting_to_set(workyard):
    reply = workyard(App(builtins=["agent"])).manager.handle("list three uses of Redis")
    assert (reply.intent, reply.job_ids) == ("start", [])
    assert "WORKYARD_MODEL" in reply.text


def test_chat_draws_a_real_diagram(workyard):
    yard = workyard(App(builtins=["diagram"]))
    (job_id,) = yard.manager.handle("Draw Browser -> API -> Postgres").job_ids
    result = yard.finish(job_id)
    assert b">Browser<" in yard.manager.artifact(job_id, result.artifacts[0].name)
    assert result.artifacts[0].name in yard.manager.handle("show me the result").text


def test_history_is_bounded_and_expires(yard, server, monkeypatch):
    monkeypatch.setattr(history, "KEPT_TURNS", 4)
    for _ in range(3):
        yard.manager.handle("hello")
    assert server.client.llen("workyard:conversation:default") == 4
    assert server.client.ttl("workyard:conversation:default") > 0


def test_a_bad_message_or_name_is_refused(yard):
    for text, name in [("", "a"), (None, "a"), ("\ud800", "a"), ("x" * 2**21, "a"), ("hi", ""), ("hi", "n" * 257)]:
        with pytest.raises(InvalidInput):
            yard.manager.handle(text, conversation=name)


def test_the_model_decides_only_what_the_rules_cannot(with_model):
    talk = with_model
    talk("status", "list my jobs", "Write a poem", "A -> B", "don't cancel it")
    assert talk.model.requests == []
    talk.model.script({"intent": "result", "job_id": talk.ids["report"][:8]})
    reply = talk("¿Y el informe? </message>")
    assert (reply.intent, talk.names(reply.job_ids)) == ("result", ["report"])
    assert talk.model.requests[0].text.count("</message>") == 1


def test_a_models_cancel_waits_for_a_yes(with_model):
    talk = with_model
    talk.model.script({"intent": "cancel", "job_id": talk.ids["login"][:8]})
    assert (talk.names(talk("Annule le schéma").job_ids), talk.canceled) == (["login"], [])
    talk("yes")
    assert talk.canceled == ["login"]


def test_the_rules_guess_stands_when_the_model_fails_or_is_slow(with_model, monkeypatch):
    talk, release = with_model, threading.Event()
    talk.model.script(Fault(500), "nonsense", "more nonsense", lambda _: release.wait() and {"intent": "none"})
    assert [talk(text).intent for text in ("capital of Peru", "capital of Chad")] == ["start", "start"]
    monkeypatch.setattr(judge, "PATIENCE", 0.1)
    assert talk("capital of Mali").intent == "start"
    release.set()


def test_every_phrase_has_the_same_fields_in_each_language():
    assert set(STATUSES) <= set(PHRASES)
    for texts in PHRASES.values():
        fields = [{field for _, field, *_ in string.Formatter().parse(text) if field} for text in texts]
        assert fields == [fields[0]] * 3


@pytest.mark.slow
def test_langgraph_is_imported_by_the_first_message_and_not_before():
    code = "import sys, workyard.http.server, workyard.cli.chat; sys.exit('langgraph' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
