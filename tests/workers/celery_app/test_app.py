"""A worker on each form of address, and its logs."""

import json
import shutil
import subprocess
from contextlib import closing

import pytest

from tests.harness.ledger import until
from tests.harness.server import Server, free_port
from workyard import GeneralManager, RedisUnavailable
from workyard.schemas.settings import load_settings
from workyard.workers.celery_app.broker_settings import broker_settings

APP = "tests.apps.faults:app"


def completes_a_job(fleet, url):
    fleet.worker(wait=False, env={"WORKYARD_REDIS_URL": url, "WORKYARD_NAMESPACE": "shard-2"})
    with GeneralManager(url, namespace="shard-2") as manager:
        until(manager.workers)
        return manager.result(manager.start("three").id).status == "completed"


@pytest.mark.parametrize(
    "form", ["redis://:p%40ss%2F@127.0.0.1:{port}/3", "unix://default:p%40ss%2F@{folder}/s.sock?db=3"]
)
@pytest.mark.slow
def test_a_worker_uses_the_password_database_and_namespace_of_its_settings(fleet, form):
    port = free_port()
    with closing(Server("--port", str(port), "--bind", "127.0.0.1", "--requirepass", "p@ss/")) as server:
        assert completes_a_job(fleet(APP), form.format(port=port, folder=server.folder))
        with GeneralManager(server.url) as manager, pytest.raises(RedisUnavailable, match="refused the credentials"):
            manager.list()


def test_celery_checks_a_tls_certificate_unless_told_not_to():
    def tls(query):
        return broker_settings(load_settings(redis_url=f"rediss://127.0.0.1/0{query}"))["broker_use_ssl"]

    assert tls("?ssl_ca_certs=/ca.pem") == {"ssl_ca_certs": "/ca.pem", "ssl_cert_reqs": 2}
    assert tls("?ssl_cert_reqs=none&ssl_check_hostname=false") == {"ssl_cert_reqs": "none", "ssl_check_hostname": False}
    assert tls("?ssl_cert_reqs=CERT_NONE") == {"ssl_cert_reqs": "none"}


@pytest.mark.skipif(
    not (shutil.which("redis-server") and shutil.which("openssl")), reason="needs redis-server and openssl"
)
@pytest.mark.slow
@pytest.mark.parametrize("by_sentinel", [False, True])
def test_a_worker_runs_on_redis_itself_over_tls(fleet, tmp_path, by_sentinel):
    key, certificate, port = tmp_path / "key.pem", tmp_path / "certificate.pem", free_port()
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    fleet = fleet(APP)
    options = f"--port 0 --bind 127.0.0.1 --tls-port {port} --tls-auth-clients no".split()
    files = ["--dir", tmp_path, "--tls-cert-file", certificate, "--tls-key-file", key]
    server = fleet.spawn(["redis-server", *options, *files])
    until(lambda: "Ready to accept" in server.log.read_text())
    url = f"rediss://127.0.0.1:{port}/0?ssl_ca_certs={certificate}"
    if by_sentinel:
        (config := tmp_path / "sentinel.conf").write_text(f"sentinel monitor main 127.0.0.1 {port} 1\n")
        port = options[options.index("--tls-port") + 1] = str(free_port())
        trust = ["--tls-replication", "yes", "--tls-ca-cert-file", certificate]
        sentinel = fleet.spawn(["redis-server", config, "--sentinel", *options, *files, *trust])
        until(lambda: "+monitor" in sentinel.log.read_text())
        url = f"sentinels://127.0.0.1:{port}/main/0?ssl_ca_certs={certificate}"

    assert completes_a_job(fleet, url)


@pytest.mark.slow
def test_logs_are_json_with_the_job_bound_and_warn_of_a_server_that_evicts(fleet):
    fleet = fleet(APP, log_level="DEBUG")
    fleet.server.client.config_set("maxmemory-policy", "allkeys-lru")
    worker = fleet.worker()
    job = fleet.manager.start("single")
    until(lambda: "Step ended" in worker.log.read_text())

    lines = [json.loads(line) for line in worker.log.read_text().split("\n")[:-1]]

    ended = next(line for line in lines if line["event"] == "Step ended")
    assert (ended["job"], ended["phase"], ended["step"]) == (job.id, "only", 1)
    assert ended["worker"].startswith(f"{worker.pid}@")
    assert any("noeviction" in line["event"] for line in lines if line["level"] == "warning")
