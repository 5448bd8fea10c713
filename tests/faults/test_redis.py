"""A Redis that is full, strict, slow or forgetful."""

import json
import re
import signal
from contextlib import closing

import pytest
import redis

from tests.harness.api import serve
from tests.harness.fleet import ROOT
from tests.harness.ledger import until
from tests.harness.proxy import Proxy
from tests.harness.server import Server, free_port
from workyard import ConfigurationError, GeneralManager, RedisUnavailable, TooManyJobs
from workyard.schemas.settings import load_settings
from workyard.store.connection import connect, translating_errors
from workyard.store.loader import digest_of
from workyard.store.rights import COMMANDS, OPTIONAL
from workyard.store.store import Store

APP = "tests.apps.operations:app"
LEAST = (ROOT / "deploy/redis.acl").read_text().splitlines()[-1].split()[4:]


def proxied(server, **options):
    server.client.config_set("bind", "127.0.0.1")
    server.client.config_set("port", port := free_port())
    return closing(Proxy(port, **options))


def as_user(yard, *rules):
    yard.server.client.execute_command("ACL", "SETUSER", "u", "on", ">pw", *rules)
    yard.env["WORKYARD_REDIS_URL"] = url = yard.server.url.replace("://", "://u:pw@")
    return GeneralManager(url)


def test_new_jobs_are_refused_while_there_is_room_to_finish(fleet):
    yard = fleet(APP)
    yard.publish_catalog()
    yard.server.client.config_set("maxmemory", most := yard.server.client.info()["used_memory"] + 8_000_000)
    accepted = yard.manager.start("order", {"pad": "x" * 100_000}, idempotency_key="k")
    with pytest.raises(TooManyJobs, match="85% of its maxmemory") as refused:
        list(map(yard.manager.start, ["order"] * 200, [{"pad": "x" * 100_000}] * 200))
    assert refused.value.code == "REDIS_FULL"
    assert yard.manager.start("order", {"pad": "x" * 100_000}, idempotency_key="k").id == accepted.id
    assert 0.7 * most < yard.server.client.info()["used_memory"] < 0.95 * most


@pytest.mark.slow
def test_a_redis_that_is_over_its_limit_boots_a_worker_drains_and_deletes(fleet):
    yard = fleet(APP)
    yard.publish_catalog()
    jobs = yard.manager.start_many("order", [{"pad": "x" * 100_000}] * 5)
    yard.server.client.config_set("maxmemory", 500_000)
    yard.worker()
    assert [yard.manager.result(job.id, timeout=60).output for job in jobs] == [100_000] * 5
    with pytest.raises((TooManyJobs, RedisUnavailable)):
        yard.manager.start("order")
    yard.manager.delete(jobs[0].id)
    yard.manager.create_token("leaked", "admin")
    assert yard.manager.revoke_token("leaked") in yard.manager.tokens()
    assert yard.manager.result(yard.manager.delete_all(kind="order").id, timeout=60).output["done"] == 4
    findings = [json.loads(line) for line in yard.cli("doctor", "--json").stdout.splitlines()]
    assert [finding["check"] for finding in findings if finding["level"] == "error"] == ["Memory"]


def test_the_least_acl_has_every_command_of_the_scripts_and_no_other_right():
    scripts = "".join(path.read_text() for path in (ROOT / "store/lua").rglob("*.lua"))
    assert {word.lower() for word in re.findall(r"call\('(\w+)'", scripts)} <= set(COMMANDS)
    assert [rule for rule in LEAST if rule.startswith("+")] == [f"+{name}" for name in sorted(COMMANDS + OPTIONAL)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "rules", [LEAST, ["~*", "&*", "+@all", "-@dangerous"], ["~workyard:*", "resetchannels", "&workyard:*", "+@all"]]
)
def test_a_fleet_works_under_an_ordinary_acl(fleet, rules):
    yard = fleet(APP)
    with as_user(yard, *rules) as manager:
        yard.worker()
        job = manager.start("order", {"first": "go", "pad": "a"}, idempotency_key="k")
        manager.send(manager.resolve(job.id[:8]), "go")
        assert [event.type for event in manager.events(job.id, follow=True)][-1] == "job.completed"
        assert manager.artifact(job.id, "pad.txt") == b"a"
        manager.revoke_token(manager.create_token("a", "viewer").split("_")[1])
        assert manager.result(manager.delete_all(kind="order").id).status == "completed"
        for command in ("tools", "workers", "list", "doctor"):
            assert yard.cli(command).returncode == 0
    assert {entry["object"] for entry in yard.server.client.acl_log()} <= {"info", "client|setinfo"}


@pytest.mark.parametrize(
    ("rules", "named"),
    [
        (["~*", "resetchannels", "+@all"], "channel"),
        (["~*", "&*", "+@all", "-xadd"], "xadd"),
        (["~a*", "+@all"], "key"),
    ],
)
def test_a_worker_names_a_missing_right_at_boot(fleet, rules, named):
    yard = fleet(APP)
    with as_user(yard, *rules):
        ended = yard.cli("worker")
    assert (ended.returncode, "lacks a right" in ended.stderr, named in ended.stderr) == (2, True, True), ended.stderr


def test_a_producer_without_channels_still_ends_a_job_whole(fleet):
    yard = fleet(APP)
    yard.publish_catalog()
    with as_user(yard, "~*", "resetchannels", "+@all") as manager:
        assert manager.cancel(job := manager.start("order").id).status == "canceled"
    assert yard.server.client.ttl(yard.store.key("job", job)) > 0


@pytest.mark.parametrize(
    "error", ["script tried accessing undeclared key", "Lua scripts without any input keys are not supported."]
)
def test_a_server_that_wants_declared_keys_is_named(error):
    with pytest.raises(ConfigurationError, match="ElastiCache Serverless"), translating_errors(load_settings()):
        raise redis.ResponseError(error)


@pytest.mark.slow
def test_one_stalled_heartbeat_costs_no_lease(fleet):
    yard = fleet(APP, lease=4)
    with proxied(yard.server) as proxy:
        yard.worker(env={"WORKYARD_REDIS_URL": f"redis://127.0.0.1:{proxy.port}"})
        job = yard.manager.start("order", {"gate": "later"}).id
        until(lambda: yard.ledger.read("charge"))
        proxy.swallow = digest_of(yard.store.source("workers/renew")).encode()
        until(lambda: proxy.swallow is None)
        lease_ends = yard.server.client.zscore(yard.store.key("timers"), job)
        until(lambda: yard.server.client.time()[0] > lease_ends / 1000 + 1, "the lease that was not renewed to end")
        yard.ledger.open_gate("later")
        assert (yard.manager.result(job).status, yard.manager.errors(job)) == ("completed", [])


@pytest.mark.slow
def test_an_upload_may_take_longer_than_the_reply_timeout():
    with closing(Server()) as server, proxied(server, bytes_a_second=8_000_000) as proxy:
        settings = load_settings(redis_url=f"redis://127.0.0.1:{proxy.port}")
        with closing(Store(settings, connect(settings, reply_timeout=3))) as store:
            assert store.send(("SET", "big", b"x" * 40_000_000), ("STRLEN", "big")) == 40_000_000


@pytest.mark.slow
def test_lost_lock_requests_hold_up_nobody_for_ever(fleet):
    yard = fleet(APP, lease=1)
    yard.worker(concurrency=2)
    holder = yard.manager.start("order", {"gate": "lost"}).id
    until(lambda: yard.ledger.read("charge"))
    first = yard.wait_for_status(yard.manager.start("order").id, "waiting_lock").id
    yard.server.client.delete(*yard.server.client.keys(yard.store.key("lock_request", "*")))
    second = yard.manager.start("order").id
    yard.manager.tools()
    yard.ledger.open_gate("lost")
    assert [yard.manager.result(job, timeout=60).status for job in (holder, first, second)] == ["completed"] * 3


@pytest.mark.slow
def test_doctor_names_each_fault_with_its_fix(fleet):
    yard = fleet(APP)
    yard.publish_catalog()
    yard.manager.start("order")
    yard.server.client.config_set("appendonly", "no", "maxmemory-policy", "allkeys-lru")
    sick = yard.cli("doctor")
    assert sick.returncode == 1
    for fix in ("Set appendonly to yes", "Set maxmemory-policy to noeviction", "workyard worker --queues order"):
        assert fix in sick.stdout
    yard.server.client.config_set("appendonly", "yes", "maxmemory-policy", "noeviction")
    yard.worker()
    assert yard.cli("doctor").returncode == 0
    (yard.folder / "next.py").write_text(
        "from workyard import App\napp = App(builtins=[])\n@app.function()\ndef order(new: int = 0): ...\n"
    )
    yard.worker(env={"WORKYARD_APP": "next:app", "PYTHONPATH": f"{ROOT}:{yard.folder}"})
    assert "Workers disagree about order." in yard.cli("doctor").stdout


@pytest.mark.slow
def test_every_line_of_a_worker_and_a_server_is_json(fleet):
    yard = fleet(APP)
    processes = [yard.worker(), serve(yard)]
    yard.manager.result(yard.manager.start("order").id)
    for process in processes:
        process.popen.send_signal(signal.SIGTERM)
        process.popen.wait(60)
    events = [json.loads(line)["event"] for process in processes for line in process.log.read_text().splitlines()]
    assert "worker: Warm shutdown (MainProcess)" in events
