import pytest

from examples.agents import app as shop
from tests.apps.agents import app
from tests.harness.model_server import call, calls
from workyard import App
from workyard.schemas.errors import DefinitionError, InvalidInput


@pytest.mark.parametrize("kind", ["agent", "planner"])
def test_without_a_model_a_job_is_refused_at_start_with_the_setting_to_set(workyard, kind):
    manager = workyard(app).manager
    with pytest.raises(InvalidInput, match="WORKYARD_MODEL") as raised:
        manager.start(kind, {"goal": "Go"})
    assert raised.value.code == "MODEL_NOT_SET"
    assert manager.list().items == []


def test_a_kind_with_a_model_of_its_own_needs_no_setting(workyard):
    assert workyard(app).manager.start("clerk", {"goal": "Go", "tools": None}).title == "Go"


@pytest.mark.parametrize(
    ("kind", "wrong", "cause"),
    [
        ("agent", {"goal": " \n"}, "goal is empty"),
        ("agent", {"tools": ["teleport"]}, "no tool 'teleport'"),
        ("clerk", {"tools": ["explode"]}, r"'explode' is not one of \['note', 'pay'\]"),
        ("hasty", {"tools": ["pay"]}, "'pay' is not one of"),
        ("planner", {"max_tokens": 0}, "max_tokens"),
        ("clerk", {"tool": ["note"]}, "'tool' was unexpected"),
    ],
)
def test_a_bad_input_is_refused_at_start(workyard, kind, wrong, cause):
    with pytest.raises(InvalidInput, match=cause):
        workyard(app, model="openai:unused").manager.start(kind, {"goal": "Go"} | wrong)


@pytest.mark.parametrize("define", [App.agent, App.planner])
@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"tools": ["teleport"]}, "no tool 'teleport'"),
        ({"tools": "note"}, "must be a list"),
        ({"model": "gpt-5"}, "provider:name"),
        ({"max_model_calls": 0}, "max_model_calls"),
        ({"instructions": ["Be kind"]}, "must be text"),
    ],
)
def test_a_definition_that_cannot_work_fails_at_import(define, wrong, cause):
    with pytest.raises(DefinitionError, match=cause):
        define(App(builtins=[]), "mine", **wrong)


@pytest.mark.slow
def test_the_example_answers_from_its_tool(workyard, model_server):
    model_server.script(calls(call("find_order", number=1042)), lambda request: request.tool_results[0])
    result = workyard(shop, **model_server.settings).run("support", {"goal": "Where is order 1042?"})
    assert result.output == {"answer": "shipped on Monday, due on Thursday"}


def test_a_function_stands_for_its_own_tool_and_not_for_one_of_the_same_name(workyard, model_server):
    mine = App(builtins=[])
    mine.tool(name="query")(lambda sql: "anything goes")

    @mine.tool(name="safe_query")
    def query(sql: str) -> str:
        return "read only"

    mine.agent("reader", tools=[query])
    model_server.script("Hello")
    workyard(mine, **model_server.settings).run("reader", {"goal": "Go"})
    assert model_server.requests[0].tools == ["safe_query", "write_todos"]
