import re
from pathlib import Path

import pytest

from workyard import ConfigurationError
from workyard.schemas.settings import Settings, load_settings
from workyard.workers.kinds.diagram.settings import DiagramSettings


def test_the_docs_list_every_setting_and_no_other():
    page = (Path(__file__).parents[2] / "docs/reference/settings.md").read_text()
    classes = (Settings, DiagramSettings)
    defined = {(cls.model_config["env_prefix"] + name).upper() for cls in classes for name in cls.model_fields}

    assert set(re.findall(r"`(WORKYARD_\w+)`", page)) == defined


def test_lists_are_comma_separated_and_an_empty_variable_is_unset(monkeypatch):
    monkeypatch.setenv("WORKYARD_API_TOKENS", "one, two,")
    monkeypatch.setenv("WORKYARD_LEASE", "")

    assert (load_settings().api_tokens, load_settings().lease) == (["one", "two"], 5)


def test_secrets_stay_out_of_errors_and_reprs():
    with pytest.raises(ConfigurationError, match="WORKYARD_REDIS_URL") as caught:
        load_settings(redis_url="http://:hunter2@host")
    settings = load_settings(redis_url="redis://:hunter2@host", model_api_key="hunter2", api_tokens="hunter2")

    assert "hunter2" not in caught.value.message + repr(settings)
