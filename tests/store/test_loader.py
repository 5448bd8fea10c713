"""A script is assembled with all the shared functions that it can reach, and no others."""

import re
from pathlib import Path

import pytest

from workyard.schemas.settings import load_settings
from workyard.store.loader import assemble

ROOT = Path(__file__).parents[2]
SCRIPTS = [f"{p.parent.name}/{p.stem}" for p in ROOT.glob("store/lua/*/*.lua") if p.parent.name != "include"]
DEFINITION = re.compile(r"^local function (\w+)", re.MULTILINE)
SHARED = {name for path in ROOT.glob("store/lua/include/*.lua") for name in DEFINITION.findall(path.read_text())}


@pytest.mark.parametrize("script", sorted(SCRIPTS))
def test_a_script_defines_each_shared_function_that_it_calls(script):
    code = assemble(script, load_settings())

    called = set(re.findall(r"(?<![\w.])(\w+)\(", code)) & SHARED

    assert "reply" in called
    assert called <= set(DEFINITION.findall(code))


def test_a_claim_carries_no_function_that_it_cannot_reach():
    defined = DEFINITION.findall(assemble("steps/claim", load_settings()))

    assert "unschedule" in defined
    assert "open_question" not in defined  # from the same file
