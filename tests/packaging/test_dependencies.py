import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import workyard
from tests.harness.fleet import ROOT
from workyard.schemas.extras import EXTRAS

FULL, SLIM = (tomllib.loads((folder / "pyproject.toml").read_text())["project"] for folder in (ROOT, ROOT / "slim"))


def own(extra):
    return {line for line in SLIM["optional-dependencies"][extra] if Requirement(line).name != "workyard-slim"}


def brought_by(extra):
    names = set()
    for requirement in map(Requirement, SLIM["optional-dependencies"][extra]):
        inner = map(brought_by, requirement.extras) if requirement.name == "workyard-slim" else [{requirement.name}]
        names.update(*inner)
    return names


def test_the_slim_client_and_its_extras_add_up_to_the_full_distribution():
    added = set().union(*map(own, EXTRAS))
    narrowed = {Requirement(line).name for line in added}
    client = {line for line in SLIM["dependencies"] if Requirement(line).name not in narrowed}
    assert client | added == set(FULL["dependencies"])


def test_the_other_extras_are_the_same_in_both():
    others = {extra: own(extra) for extra in SLIM["optional-dependencies"] if extra not in EXTRAS}
    assert others == {extra: set(lines) for extra, lines in FULL["optional-dependencies"].items()}


def test_both_have_the_packages_version_and_the_same_command():
    assert FULL["version"] == SLIM["version"] == workyard.__version__
    assert (FULL["scripts"], FULL["requires-python"]) == (SLIM["scripts"], SLIM["requires-python"])


@pytest.fixture(scope="module")
def distributions():
    return packages_distributions()


@pytest.mark.parametrize("extra", EXTRAS)
def test_an_extra_is_recognised_by_the_modules_that_it_installs(extra, distributions):
    wanted = brought_by(extra) - {Requirement(line).name for line in SLIM["dependencies"]}
    providers = [wanted & set(map(canonicalize_name, distributions[module])) for module in EXTRAS[extra]]
    assert all(providers)
    assert set().union(*providers) == wanted


def test_the_client_and_its_start_hooks_import_nothing_of_an_extra():
    absent = {module for modules in EXTRAS.values() for module in modules}
    code = f"""
import sys
sys.modules.update(dict.fromkeys({absent!r}))
from workyard import AsyncGeneralManager, GeneralManager
import workyard.workers.kinds.agents.shared.config, workyard.workers.kinds.tool.kind
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
