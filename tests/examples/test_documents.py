import subprocess

import pytest

from examples.documents import app
from tests.harness.fleet import ROOT, WORKYARD


@pytest.mark.slow
def test_the_documented_command_indexes_the_samples(tmp_path, monkeypatch):
    monkeypatch.setenv("WORKYARD_HOME", str(tmp_path / "home"))
    arguments = ["run", "index", "examples/sample_documents", "--app", "examples.documents:app", "--out", tmp_path]

    ran = subprocess.run([*WORKYARD, *arguments], cwd=ROOT, capture_output=True, text=True, timeout=120)

    assert ran.returncode == 0, ran.stderr
    assert "4 of 4 children done" in ran.stderr
    assert (tmp_path / "index.md").read_text().splitlines()[2:] == [
        "- bicycles.md: chain, brakes, wheel (30 words)",
        "- bread.md: dough, flour, water (28 words)",
        "- garden.md: seeds, compost, frost (31 words)",
        "- tides.txt: tides, water, harbour (26 words)",
    ]


def test_an_unreadable_document_is_noted_and_the_rest_are_merged_from_a_named_slot(workyard, tmp_path):
    (tmp_path / "a.txt").write_bytes(b"\xff\xfe\x00")
    (tmp_path / "b.md").write_text("Plums, plums and pears")
    yard = workyard(app)

    result = yard.run("index", {"folder": str(tmp_path)})

    assert (result.status, result.output) == ("partial_success", {"documents": 1, "words": 4})
    assert [note.partition(":")[0] for note in result.notes] == ["a.txt was left out"]
    assert yard.manager.checkpoints(result.id)[-1].state["analyses"]["b.md"]["slot"] in ("cuda:0", "cuda:1")


def test_a_folder_without_documents_fails_with_its_name(workyard, tmp_path):
    error = workyard(app).run("index", {"folder": str(tmp_path / "missing")}).error
    assert error.code == "NO_DOCUMENTS"
    assert "missing" in error.message
