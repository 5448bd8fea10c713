"""The command line's handling of diagram files. One fleet serves the tests, which call the commands in process."""

import io
import json
import os
import pty
import select
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import yaml
from PIL import Image
from typer import Typer
from typer.testing import CliRunner

from tests.harness.fleet import ROOT, WORKYARD, Fleet
from workyard.cli import output
from workyard.cli.export import export
from workyard.cli.files import write
from workyard.cli.run import run
from workyard.workers.kinds.diagram.readers import read

README = """# Shop

## Order flow

```mermaid
flowchart LR
Cart --> Pay
```

## Broken

```mermaid
flowchart LR
B[Pay --> C
```

## Storage
```dot
digraph { API -> Disk }
```
"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with closing(Fleet(tmp_path_factory.mktemp("fleet"), None)) as fleet:
        fleet.worker()
        yield fleet


@pytest.fixture
def cli(served, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WORKYARD_REDIS_URL", served.server.url)
    commands = Typer()
    commands.command()(run)
    commands.command()(export)

    def call(*arguments, **options):
        output.console.cache_clear()
        return CliRunner().invoke(commands, arguments, catch_exceptions=False, **options)

    yield call
    output.console.cache_clear()


def records(outcome):
    return [json.loads(line) for line in outcome.stdout.splitlines()]


def labels(path):
    return [node.label for node in read(Path(path).read_text()).manifest.nodes]


def test_the_readmes_command_shows_each_phase_and_writes_the_file(tmp_path):
    command = [*WORKYARD, "run", "diagram", "-f", ROOT / "examples/checkout.mmd"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=120)
    assert (done.returncode, done.stdout, done.stderr.count("✓")) == (0, "outputs/checkout.drawio.svg\n", 5)
    assert "Orders API" in labels(tmp_path / "outputs/checkout.drawio.svg")


def test_each_block_of_markdown_is_a_job_and_a_bad_one_names_its_line_in_the_file(cli):
    Path("README.md").write_text(README)
    outcome = cli("run", "diagram", "-f", "README.md", "--json")
    first, broken, last = records(outcome)
    assert outcome.exit_code == 2
    assert broken["error"]["message"] == 'README.md, line 14: "[" is never closed in `B[Pay --> C`.'
    assert first["files"] + last["files"] == [
        "outputs/readme-order-flow.drawio.svg",
        "outputs/readme-storage.drawio.svg",
    ]
    assert (first["output"]["title"], labels(last["files"][0])) == ("Order flow", ["API", "Disk"])


def blank_png():
    Image.new("RGB", (40, 40)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (b"flowchart LR\nA --> B\nB[Pay --> C", 'in/x, line 3: "[" is never closed'),
        (b"pie\n", "in/x: Mermaid pie diagrams are not supported"),
        (b" \n", "in/x is empty"),
        (b"Oh, just something or other, you know.", "in/x: This text needs a model"),
        (blank_png(), "in/x: reading an image needs a vision model"),
    ],
    ids=["syntax", "type", "empty", "prose", "image"],
)
def test_a_bad_file_gets_one_line_that_names_it_and_queues_nothing(cli, served, content, line):
    Path("in").mkdir()
    Path("in/x").write_bytes(content)
    before = served.manager.list().items
    outcome = cli("run", "diagram", "-f", "in/x")
    assert (outcome.exit_code, outcome.stdout, outcome.stderr.count("\n")) == (2, "", 1)
    assert outcome.stderr.startswith(line)
    assert served.manager.list().items == before


def test_ordinary_variants_of_a_file_are_one_job(cli):
    text = "flowchart LR\n  受注 --> 出荷\n"
    variants = [
        text.encode(),
        text.replace("\n", "\r\n").encode("utf-8-sig"),
        text.encode("utf-16"),
        text.encode("cp932"),
    ]
    results = [records(cli("run", "diagram", "-f", "-", "--json", input=data))[0] for data in variants]
    assert {(result["id"], *result["files"]) for result in results} == {
        (results[0]["id"], "outputs/受注-出荷.drawio.svg")
    }


def test_a_file_over_the_inputs_limit_travels_as_an_attachment(cli):
    Path("big.mmd").write_text("flowchart LR\nA --> B\n" + f"%% {'comment ' * 100}\n" * 1400)
    assert cli("run", "diagram", "-f", "big.mmd").exit_code == 0
    assert labels("outputs/big.drawio.svg") == ["A", "B"]


def test_a_taken_name_loses_no_file_unless_overwrite_consents(cli):
    paths = [cli("run", "diagram", f"A -> {end}", "--name", "Same").stdout.strip() for end in "BCDB"]
    assert paths[0] == paths[3] == "outputs/same.drawio.svg"
    assert [labels(path)[1] for path in paths] == list("BCDB")
    assert cli("run", "diagram", "A -> E", "--name", "Same", "--overwrite").stdout.strip() == paths[0]
    assert labels(paths[0]) == ["A", "E"]


def test_many_files_of_one_name_in_one_second_are_all_kept(tmp_path):
    paths = [write(tmp_path / "x.drawio.svg", bytes([number]), overwrite=False) for number in range(5)]
    assert [path.read_bytes()[0] for path in paths] == list(range(5))
    assert all(path.match(f"x_{'[0-9]' * 8}_{'[0-9]' * 6}*.drawio.svg") for path in paths[1:])
    assert sorted(tmp_path.iterdir()) == sorted(paths)


def test_overwrite_spares_what_the_same_command_wrote(cli):
    Path("x.mmd").write_text("A -> B")
    Path("x.dot").write_text("digraph { C -> D }")
    paths = cli("run", "diagram", "-f", "x.mmd", "-f", "x.dot", "--overwrite").stdout.split()
    assert list(map(labels, paths)) == [["A", "B"], ["C", "D"]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "reply", "replaced"),
    [(["--name", "a-b"], b"y\n", True), (["--overwrite"], b"\n", False), ([], None, False)],
)
def test_a_terminal_is_asked_only_for_overwrite_or_a_given_name(served, tmp_path, flags, reply, replaced):
    (taken := tmp_path / "a-b.drawio.svg").write_text("mine")
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "workyard", "run", "diagram", "A -> B", "--out", tmp_path, *flags]
    with subprocess.Popen(command, env=served.env, stdin=theirs, stderr=theirs, stdout=subprocess.DEVNULL) as process:
        try:
            shown = b""
            while reply and b"Replace it?" not in shown:
                assert select.select([ours], [], [], 60)[0], shown
                shown += os.read(ours, 4096)
            os.write(ours, reply or b"")
            assert process.wait(60) == 0
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
    assert (taken.read_text() != "mine", len(list(tmp_path.glob("a-b*")))) == (replaced, 2 - replaced)


@pytest.mark.parametrize(("text", "milestones"), [("A -> B", [1, 2, 3, 4, 5]), ("Flow: A -> B", [1, 2, 4, 5])])
def test_export_writes_the_context_at_each_milestone_and_the_error_log(cli, text, milestones):
    (result,) = records(cli("run", "diagram", text, "--json", "--save-manifest"))
    assert Path("outputs/image_manifest/a-b.md").is_file()
    assert cli("export", result["id"][:8]).exit_code == 0
    folder = Path("outputs/.workflow", result["id"])
    saved = {path.name: yaml.safe_load(path.read_text()) for path in folder.glob("context.cp*.yaml")}
    assert {name: context["execution"]["checkpoint"] for name, context in saved.items()} == {
        f"context.cp{number}.yaml": number for number in milestones
    }
    assert yaml.safe_load((folder / "context.yaml").read_text())["execution"]["phase"] == "completed"
    assert (folder / "errors.log").read_text() == ""


def test_export_of_a_failed_job_has_its_phase_and_its_error(cli, served, monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)  # so that the refusal is left to the worker
    Path("x.png").write_bytes(blank_png())
    outcome = cli("run", "diagram", "--attach", "x.png", "--json")
    (result,) = records(outcome)
    cli("export", result["id"])
    folder = Path("outputs/.workflow", result["id"])
    context = yaml.safe_load((folder / "context.yaml").read_text())
    (logged,) = map(json.loads, (folder / "errors.log").read_text().splitlines())
    assert (outcome.exit_code, context["execution"]["phase"]) == (1, "failed")
    assert logged["error_code"] == context["history"]["errors"][0]["error_code"] == "MODEL_NOT_SET"
