"""A script is assembled with all the shared functions that it can reach, and no others."""

import re
from pathlib import Path

import pytest

from workyard.schemas.scripts import assemble
from workyard.schemas.settings import load_settings

ROOT = Path(__file__).parents[2]
SCRIPTS = [f"{layer}/{path.stem}" for layer in ("orchestrator", "toolbox") for path in ROOT.glob(f"{layer}/lua/*.lua")]
DEFINITION = re.compile(r"^local function (\w+)", re.MULTILINE)
SHARED = {name for path in ROOT.glob("schemas/lua/*.lua") for name in DEFINITION.findall(path.read_text())}


@pytest.mark.parametrize("script", sorted(SCRIPTS))
def test_a_script_defines_each_shared_function_that_it_calls(script):
    code = assemble(script, load_settings())

    called = set(re.findall(r"(?<![\w.])(\w+)\(", code)) & SHARED

    assert "reply" in called
    assert called <= set(DEFINITION.findall(code))


def test_a_claim_carries_no_function_that_it_cannot_reach():
    defined = DEFINITION.findall(assemble("orchestrator/claim", load_settings()))

    assert "unschedule" in defined
    assert "open_question" not in defined  # from the same file
