"""A script, its header and its typed function agree, and an error in it names our file."""

import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest
from redis import ResponseError

from workyard.schemas.settings import load_settings
from workyard.store.keys import KEYS
from workyard.store.loader import assemble, read
from workyard.store.store import Store

LUA = Path(__file__).parents[2] / "store/lua"
SCRIPTS = sorted(f"{path.parent.name}/{path.stem}" for path in LUA.glob("*/*.lua") if path.parent.name != "include")
DEFINITION = re.compile(r"^local function (\w+)", re.MULTILINE)
SHARED = {name for path in LUA.glob("include/*.lua") for name in DEFINITION.findall(path.read_text())}
FENCE = {"job", "token", "step", "sequence"}


def without_comments(text):
    return re.sub("--.*", "", text)


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_script_has_each_shared_function_and_key_that_it_uses_before_it_uses_it(script):
    code = without_comments(assemble(script, load_settings()).text)

    for name in set(re.findall(r"(?<![\w.])(\w+)\(", code)) & SHARED:
        assert re.search(rf"(local function )?(?<![\w.]){name}\(", code)[1], name
    for name in re.findall(r"\bkey\('(\w+)'[,)]", code):
        listed = f" {name} = 'workyard:{KEYS[name].partition('{}')[0]}'" in code.replace("{", " ")
        assert listed or KEYS[name] == f"job:{{}}:{name}"


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_scripts_header_and_typed_function_have_the_inputs_that_it_reads(script):
    folder, name = script.split("/")
    module = import_module(f"workyard.store.scripts.{folder}")
    declared = set(inspect.signature(getattr(module, name, None) or getattr(module, f"{name}_")).parameters) - {
        "runner",
        "replicated",
        "new_work",
    }
    inputs = re.search(r"^-- Inputs: (.*?)^-- Replies: ", read(script), re.MULTILINE | re.DOTALL)[1]

    assert declared <= set(re.findall(r"\w+", inputs))
    assert declared <= set(re.findall(r"\bA\.(\w+)", assemble(script, load_settings()).text))
    assert set(re.findall(r"\bA\.(\w+)", read(script))) <= declared | (FENCE if "fence" in inputs else set())


def test_an_error_in_a_script_names_our_file_and_line(server):
    store = Store(load_settings(redis_url=server.url))
    server.client.hset(store.key("job", "broken"), "record", "{")
    line = next(n for n, text in enumerate(read("include/job").splitlines(), 1) if "cjson.decode(stored)" in text)

    with pytest.raises(ResponseError, match=rf"store/lua/include/job\.lua:{line}\b"):
        store.run("reads/read_jobs", jobs=["broken"])
    store.close()
