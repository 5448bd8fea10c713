import asyncio
import hashlib
import io
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import httpx
import pytest
from pydantic import BaseModel

from tests.harness.api import Api, serve
from tests.harness.ledger import until
from tests.harness.s3 import start_s3
from tests.harness.stepped import RealYard
from workyard import (
    App,
    AsyncGeneralManager,
    ConfigurationError,
    Context,
    GeneralManager,
    NotFound,
    RedisUnavailable,
    TransientError,
)
from workyard.orchestrator.maintenance.objects import sweep
from workyard.schemas.settings import load_settings
from workyard.store.store import Store
from workyard.workers.doctor import examine

app = App(builtins=[])


class State(BaseModel):
    path: str = ""


drafts = app.workflow("drafts", state=State)


@drafts.phase
def first(state: State, ctx: Context) -> None:
    ctx.save_artifact("a.txt", "replaced")
    ctx.save_artifact("a.txt", io.StringIO("0123456789"))
    ctx.save_artifact("empty", b"")


@drafts.phase
async def second(state: State, ctx: Context) -> None:
    async with await ctx.aio.open_artifact("a.txt") as file:
        await ctx.aio.save_artifact("a.txt", await file.read(4) + b" again")
    await ctx.aio.save_artifact("copy.zip", Path(state.path))


@app.function()
def copying(ctx: Context) -> int:
    ctx.save_artifact("a", bytes(17 << 20))
    with ctx.open_artifact("a") as file:
        ctx.save_artifact("b", file)
    return len(ctx.load_artifact("b"))


@app.function()
def unwound(ctx: Context) -> None:
    (file := io.BytesIO()).write(b"written")
    ctx.save_artifact("a", file)


@app.function()
def training(folder: str, ctx: Context) -> int:
    for epoch in range(3):
        ctx.save_artifact("weights", str(epoch))
    sweep(ctx._step.store)
    return sum(path.is_file() for path in Path(folder).rglob("*"))


@pytest.fixture(params=["redis", "files"])
def yard(request, server, tmp_path):
    url = (tmp_path / "store").as_uri() if request.param == "files" else None
    with RealYard(app, server, artifact_url=url) as yard:
        yard.files = lambda: sorted(p.read_bytes() for p in (tmp_path / "store").rglob("*") if p.is_file())
        yield yard


def test_a_path_or_a_file_is_saved_and_read_back_with_seeks(yard, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("inside", "hello")
    job = yard.run("drafts", {"path": str(tmp_path / "a.zip")})
    assert [yard.manager.artifact(job.id, name) for name in ("a.txt", "empty")] == [b"0123 again", b""]
    with yard.manager.open_artifact(job.id, "copy.zip") as file:
        assert zipfile.ZipFile(file).read("inside") == b"hello"

    async def pieces():
        async with await AsyncGeneralManager(yard.manager._store).open_artifact(job.id, "a.txt") as file:
            await file.seek(-5, io.SEEK_END)
            return [piece async for piece in file]

    assert asyncio.run(pieces()) == [b"again"]


def test_an_open_artifact_is_saved_as_another_and_a_file_at_its_end_is_refused(yard):
    assert yard.run(copying).output == 17 << 20
    assert "Call its seek(0) first" in yard.run(unwound).error.message


@pytest.mark.parametrize("yard", ["files"], indirect=True)
def test_a_step_that_goes_on_keeps_only_the_newest_file_and_its_loss_is_no_not_found(yard, tmp_path):
    result = yard.run(training, {"folder": str(tmp_path / "store")})
    assert (result.output, yard.files()) == (1, [b"2"])
    next(path for path in (tmp_path / "store").rglob("*") if path.is_file()).unlink()
    with pytest.raises(TransientError, match="lacks a file"):
        yard.manager.artifact(result.id, "weights")


@pytest.mark.parametrize("yard", ["files"], indirect=True)
def test_no_file_is_deleted_before_the_replicas_know_that_it_is_spare(yard):
    yard.run("drafts", {"path": "/no/such"})
    waiting = Store(yard.manager.settings.model_copy(update={"wait_for_replicas": 1}))
    with closing(waiting), pytest.raises(RedisUnavailable, match="0 of 1 replicas"):
        sweep(waiting)
    assert b"replaced" in yard.files()


def test_storage_that_was_used_before_a_fork_is_refused_at_once(tmp_path):
    put = f"objects.put({tmp_path.as_uri()!r}, 'a', [b'a'])"
    program = f"import os; from workyard.store import objects; {put}; os.wait() if os.fork() else {put}"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60, check=False)
    assert "was used before this process forked" in done.stderr


def test_doctor_names_storage_that_cannot_be_used(server, tmp_path):
    (tmp_path / "file").touch()
    with closing(Store(load_settings(redis_url=server.url, artifact_url=(tmp_path / "file/in").as_uri()))) as store:
        (finding,) = (finding for finding in examine(store) if finding.check == "Storage")
    assert (finding.level, "WORKYARD_ARTIFACT_URL" in finding.found) == ("error", True)


def test_a_missing_path_is_named(yard):
    assert "cannot be read from /no/such: No such file" in yard.run("drafts", {"path": "/no/such"}).error.message


@pytest.mark.parametrize(
    ("asked", "status", "body"),
    [
        ("bytes=2-4", 206, b"23 "),
        ("bytes=5-", 206, b"again"),
        ("bytes=-3", 206, b"ain"),
        ("bytes=8-99", 206, b"in"),
        ("bytes=10-", 416, None),
        ("bytes=0-1,4-5", 200, b"0123 again"),
    ],
)
def test_http_serves_a_range_of_the_version_that_was_asked_for(yard, asked, status, body):
    path = f"/v1/jobs/{yard.run('drafts', {'path': '/no/such'}).id}/artifacts/a.txt"
    with closing(Api(yard.manager)) as api:
        response = api.get(path, headers={"range": asked, "if-range": api.get(path).headers["etag"]})
        assert (response.status_code, body and response.content) == (status, body)
        assert api.get(path, headers={"range": asked, "if-range": '"older"'}).content == b"0123 again"


@pytest.mark.slow
@pytest.mark.parametrize("yard", ["files"], indirect=True)
def test_files_go_when_they_are_replaced_rolled_back_deleted_or_expired(yard, server):
    manager, store = yard.manager, yard.manager._store

    def swept():
        yard.advance(11)
        sweep(store)
        return yard.files()

    job = yard.run("drafts", {"path": "/no/such"})
    assert (swept(), server.client.exists(store.key("blobs", job.id))) == ([b"", b"0123 again", b"0123456789"], 0)
    with GeneralManager(server.url, namespace=store.settings.namespace) as unset, pytest.raises(ConfigurationError):
        unset.artifact(job.id, "a.txt")
    manager.pause("drafts")
    manager.retry(job.id, after_step=1)
    assert (swept(), manager.artifact(job.id, "a.txt")) == ([b"", b"0123456789"], b"0123456789")
    manager.delete(manager.cancel(job.id).id)
    assert swept() == []

    manager.resume("drafts")
    job = yard.run("drafts", {"path": "/no/such"})
    assert len(swept()) == 3
    yard.advance(8 * 86400)
    assert (swept(), server.client.exists(store.key("objects"))) == ([], 0)
    with pytest.raises(NotFound):
        manager.artifact(job.id, "a.txt")


@pytest.mark.slow
@pytest.mark.parametrize("where", ["files", "s3"])
def test_a_large_artifact_survives_a_kill_in_its_upload_and_leaves_nothing_behind(fleet, tmp_path, where):
    yard = fleet("tests.apps.large:app", lease=1)
    yard.env |= start_s3(yard.spawn) if where == "s3" else {"WORKYARD_ARTIFACT_URL": (tmp_path / "store").as_uri()}
    yard.worker()
    server = serve(yard)
    result = yard.manager.result(yard.manager.start("large", {"megabytes": 30, "die_once": True}).id, timeout=120)
    assert (result.artifacts[0].size, len(yard.ledger.read("large"))) == (30 << 20, 2), result.error
    served = httpx.get(f"{server.url}/v1/jobs/{result.id}/artifacts/noise.bin", trust_env=False, timeout=60).content
    assert yard.cli("result", result.id, "--out", "out").returncode == 0
    written = (yard.folder / "out/noise.bin").read_bytes()
    assert {hashlib.sha256(data).hexdigest() for data in (served, written)} == {result.output}

    yard.manager.delete(result.id)
    until(lambda: not yard.server.client.exists(yard.store.key("objects")), "the sweep", 60)
    if where == "s3":
        assert "<Key>" not in httpx.get(f"{yard.env['AWS_ENDPOINT_URL']}/files", trust_env=False).text
    else:
        assert [path for path in (tmp_path / "store").rglob("*") if path.is_file()] == []
