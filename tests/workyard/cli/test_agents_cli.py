import json

import pytest

pytestmark = pytest.mark.slow


def test_a_thread_its_text_and_its_budget(fleet, model_server):
    yard = fleet(**model_server.settings | {"model": "openai:gpt-4o"})
    yard.worker()
    model_server.default = "First line.\nSecond \x1b[31mline."
    poor = json.loads(
        yard.cli("run", "agent", "Hi", "--input", '{"thread": "t"}', "--max-cost", "1e-6", "--json").stdout
    )
    assert poor["error"]["code"] == "COST_BUDGET_EXCEEDED"
    assert yard.cli("retry", poor["id"], "--max-cost", "1").returncode == 0
    streamed = yard.cli("stream", poor["id"]).stdout
    assert (streamed.startswith("First line.\nSecond "), "\x1b" in streamed) == (True, False)
    assert "First line." in yard.cli("run", "agent", "Hi").stderr
    assert yard.cli("thread", "t").stdout.startswith("user: Hi\nassistant: First line.")
    assert yard.cli("delete-thread", "t").returncode == 0
    assert "There is no thread 't'" in yard.cli("thread", "t").stderr
