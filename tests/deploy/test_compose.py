"""docker-compose.yml, with no Docker engine: Compose validates it, and its commands run as local processes."""

import json
import os
import re
import shutil
import subprocess
from contextlib import closing, suppress

import httpx
import pytest
import redis

from tests.deploy.local import SECRETS, LocalCompose, read_services
from tests.harness.fleet import ROOT
from tests.harness.ledger import until
from workyard import GeneralManager

DIAGRAM = {"kind": "diagram", "input": {"text": "Browser -> API"}}
needs_redis_cli = pytest.mark.skipif(not shutil.which("redis-cli"), reason="redis-cli is not on PATH")


@pytest.fixture
def config(tmp_path):
    """`docker compose config` on a copy, so that a developer's own .env is not read."""
    for command in (["docker", "compose"], ["docker-compose"]):
        with suppress(FileNotFoundError):
            version = subprocess.run([*command, "version"], capture_output=True, text=True)
            if version.stdout.startswith("Docker Compose"):  # version 1 spells itself differently
                break
    else:
        pytest.skip("Neither `docker compose` nor `docker-compose` 2 or later is installed")
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)

    def run(variables):
        (tmp_path / ".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
        env = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
        options = {"cwd": tmp_path, "env": env, "capture_output": True, "text": True}
        return subprocess.run([*command, "config", "--format", "json"], **options)

    return run


@pytest.fixture
def compose(tmp_path):
    with closing(LocalCompose(tmp_path)) as local:
        yield local


def start_redis(compose):
    def answers():
        with suppress(redis.ConnectionError), redis.Redis.from_url(compose.redis_url, retry=None) as client:
            return client.ping()

    process = compose.start("redis")
    until(answers, "Redis to start")
    return process


def test_compose_accepts_the_file_and_reads_it_as_these_tests_do(config):
    result = config(SECRETS | {"WORKYARD_MODEL": "openai:some"})

    assert (result.returncode, result.stderr) == (0, "")
    services = json.loads(result.stdout.replace("$$", "$"))["services"]
    assert services.keys() == {"redis", "api", "worker", "flower"}
    for name, ours in read_services(SECRETS).items():
        assert services[name]["command"] == ours["command"]
        assert services[name]["healthcheck"]["test"] == ours["healthcheck"]["test"]
        assert services[name]["environment"].items() >= ours["environment"].items()
    assert services["worker"]["environment"]["WORKYARD_MODEL"] == "openai:some"


@pytest.mark.parametrize("missing", SECRETS)
def test_compose_refuses_to_go_on_without_a_secret(config, missing):
    result = config({name: value for name, value in SECRETS.items() if name != missing})

    assert result.returncode != 0
    assert missing in result.stderr


def test_ports_are_on_loopback_and_workers_can_be_scaled_and_drained():
    services = read_services(SECRETS)
    worker = services.pop("worker")

    assert [service["ports"][0].split(":")[0] for service in services.values()] == ["127.0.0.1"] * 3
    assert not {"ports", "container_name", "hostname"} & worker.keys()
    assert int(worker["stop_grace_period"].rstrip("s")) > int(worker["command"][worker["command"].index("--grace") + 1])


def test_the_image_is_not_root_and_its_context_has_all_that_the_package_links_to():
    last_stage = (ROOT / "deploy/Dockerfile").read_text().rpartition("\nFROM ")[2]
    allowed = set(re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    linked = {path.resolve().name for path in (ROOT / "src/workyard").iterdir() if path.is_symlink()}

    assert re.search(r"^USER [1-9]", last_stage, re.MULTILINE)
    assert allowed == linked | {"src", "pyproject.toml", "uv.lock", "README.md"}


@pytest.mark.slow
def test_the_services_own_commands_make_a_fleet_that_asks_for_its_secrets_and_survives_a_kill_of_redis(compose):
    server = start_redis(compose)
    assert not any(compose.is_healthy(name) for name in ("api", "worker", "flower"))
    started = [compose.start(name) for name in ("api", "worker", "worker", "flower")]
    for name in ("api", "worker", "flower"):
        compose.wait_until_healthy(name)
    api, flower = (f"http://127.0.0.1:{compose.ports[port]}" for port in (8000, 5555))
    token = {"authorization": f"Bearer {SECRETS['WORKYARD_API_TOKENS']}"}

    with httpx.Client(trust_env=False, timeout=70) as http, GeneralManager(compose.redis_url) as manager:
        assert http.post(f"{api}/v1/jobs", json=DIAGRAM).status_code == 401
        assert http.get(f"{flower}/api/tasks").status_code == 401
        assert http.get(f"{flower}/api/tasks", auth=tuple(SECRETS["FLOWER_BASIC_AUTH"].split(":"))).status_code == 200
        with redis.Redis("127.0.0.1", compose.ports[6379], retry=None) as client, pytest.raises(redis.RedisError):
            client.ping()
        until(lambda: len(manager.workers()) == 2, "both workers", 60)
        job = http.post(f"{api}/v1/jobs", json=DIAGRAM, headers=token).json()
        assert manager.result(job["id"], timeout=90).status == "completed"

        with redis.Redis.from_url(compose.redis_url) as client:
            client.config_set("appendfsync", "always")  # or a slow disk could hold the latest second back
            client.set("flush", 1)
        server.kill()
        assert not compose.is_healthy("api")
        start_redis(compose)
        assert http.get(f"{api}/v1/jobs/{job['id']}", headers=token).json()["status"] == "completed"

    assert not any("Set appendonly" in process.log.read_text() for process in started)
    for process in started:
        process.popen.terminate()
    assert [process.popen.wait(60) for process in started] == [0] * 4


@needs_redis_cli
def test_a_backup_made_and_restored_as_the_operations_page_says_has_the_data(compose):
    assert not compose.is_healthy("redis")
    server = compose.start("redis")
    compose.wait_until_healthy("redis")
    cli = ("redis", "redis-cli", "-p", "6379")
    compose.run(*cli, "config", "set", "repl-diskless-sync-delay", "0")  # only to spare this test 5 s
    compose.run(*cli, "set", "before", "kept")

    assert compose.run(*cli, "--rdb", "backup.rdb").returncode == 0
    compose.run(*cli, "set", "after", "lost")
    server.kill()
    shutil.rmtree(compose.folder / "redis/appendonlydir", ignore_errors=True)
    shutil.copy(compose.folder / "backup.rdb", compose.folder / "redis/appendonly.aof")
    start_redis(compose)

    assert compose.run(*cli, "keys", "*").stdout.split() == ["before"]
