"""mcp-server-time and mcp-server-git, under a real prefork worker."""

import json
import subprocess

import psutil
import pytest

from tests.harness.ledger import until
from tests.toolbox.bench import is_gone, leftovers


@pytest.mark.slow
def test_real_servers_work_through_the_adapter_and_end_with_their_worker(fleet, tmp_path):
    repository = tmp_path / "repository"

    def git(*arguments):
        return subprocess.run(["git", "-C", repository, *arguments], check=True, capture_output=True, text=True).stdout

    def start(tool, **args):
        return yard.manager.start("tool", {"tool": tool, "args": args}).id

    def servers():
        family = psutil.Process(worker.pid).children(recursive=True)
        return [process.pid for process in family if "mcp_server_" in " ".join(process.cmdline())]

    repository.mkdir()
    git("init")
    (repository / "a.txt").write_text("a")
    yard = fleet("tests.apps.tools_mcp:app")
    worker = yard.worker(concurrency=1)
    assert servers() == []

    noon = start("convert_time", source_timezone="UTC", time="12:00", target_timezone="Asia/Tokyo")
    output = yard.manager.result(noon, timeout=90).output
    assert "T21:00:00+09:00" in (json.loads(output) if isinstance(output, str) else output)["target"]["datetime"]

    status = yard.manager.result(start("git_status", repo_path=str(repository)), timeout=90).output
    assert "Untracked files" in str(status)

    write = start("git_add", repo_path=str(repository), files=["a.txt"])
    question = yard.wait_for_status(write, "waiting_confirm").question
    assert (question.tool, git("status", "--short")) == ("git_add", "?? a.txt\n")
    yard.manager.answer(write, question.id, "approve")
    assert yard.manager.result(write).status == "completed"
    assert git("status", "--short") == "A  a.txt\n"

    # The server would now say that the file is staged.
    assert yard.manager.result(start("git_status", repo_path=str(repository))).output == status
    assert leftovers(yard.server) == []

    started = servers()
    assert started
    worker.kill()
    until(lambda: all(map(is_gone, started)), "the servers to end")
