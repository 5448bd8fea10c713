"""Schemathesis against the real server: no 500, and no reply that the OpenAPI document does not allow."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = os.environ.get("TEST_FUZZ_EXAMPLES", "10")  # per route; set it higher for a long run
CONFIG = """
[dictionaries.jobs]
values = {ids}
[dictionaries.kinds]
values = ["echo", "ask"]
[dictionaries.artifacts]
values = ["page.html"]
[dictionaries.questions]
values = {questions}

[parameters]
"path.id" = {{ dictionary = "jobs", probability = 0.8 }}
"body.kind" = {{ dictionary = "kinds", probability = 0.7 }}
"path.name" = {{ dictionary = "artifacts", probability = 0.5 }}
"body.question_id" = {{ dictionary = "questions", probability = 0.7 }}
"query.wait" = 0
"""


@pytest.mark.slow
def test_schemathesis_finds_no_500_and_no_breach_of_the_document(api_for, tmp_path):
    api = api_for(api_tokens="secret")
    inputs = [("echo", {}), ("echo", {"fail": True}), ("ask", {}), ("tool", {"tool": "show", "args": {"title": "a"}})]
    jobs = [api.yard.start(kind, job_input) for kind, job_input in inputs]
    ids, questions = [job.id for job in jobs], [job.question.id for job in jobs if job.question]
    (tmp_path / "schemathesis.toml").write_text(CONFIG.format(ids=ids, questions=questions))
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{api.url}/openapi.json", "--no-color"]
    command += ["--header", "Authorization: Bearer secret", "--checks", "all", "--max-examples", EXAMPLES]
    command += ["--phases", "coverage,fuzzing", "--seed", EXAMPLES, "--suppress-health-check", "all"]
    command += ["--exclude-path", "/v1/events"]  # it never ends
    # A schema cannot say that a kind must exist or that an input must fit it, so data that it allows may be refused.
    command += ["--exclude-checks", "positive_data_acceptance"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, env=os.environ | {"NO_PROXY": "*"})
    print(run.stdout, run.stderr)
    assert run.returncode == 0
    assert len(api.yard.manager.list().items) > len(ids), "No generated request got as far as starting a job"
