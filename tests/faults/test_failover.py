from contextlib import closing

import pytest

from tests.harness.api import Api
from tests.harness.ledger import until
from tests.harness.sentinels import Sentinels
from workyard import ConfigurationError, GeneralManager, RedisUnavailable
from workyard.schemas.redis_url import read_sentinel_url
from workyard.schemas.settings import load_settings

APP = "tests.apps.operations:app"


@pytest.fixture
def sentinels():
    with Sentinels(password="p1", sentinel_password="p2") as made:
        yield made


def test_a_sentinel_url_gives_the_primary_and_the_sentinels_their_own_options():
    url = read_sentinel_url("sentinels://me:p%23@a,[::1]:7/main/3?ssl_ca_certs=ca.pem&sentinel_password=s")
    assert (url.hosts, url.service) == (["a:26379", "[::1]:7"], "main")
    assert url.sentinel_options == {"ssl_ca_certs": "ca.pem", "password": "s"}
    assert url.of_primary == "rediss://me:p%23@primary.invalid/3?ssl_ca_certs=ca.pem"


@pytest.mark.parametrize("rest", ["h:1", "h:x/main", "a,,b/main", ":se/cret@h/main/0", ":se#cret@h/main", "h/main/x"])
def test_a_sentinel_url_that_cannot_be_read_is_refused_and_not_shown(rest):
    with pytest.raises(ConfigurationError, match="HOST:PORT/SERVICE/DB") as raised:
        load_settings(redis_url=f"sentinel://{rest}")
    assert "cret" not in str(raised.value)


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["killed", "cut off"])
def test_the_fleet_follows_a_failover_and_loses_no_accepted_job(fleet, sentinels, fault):
    yard = fleet(APP, redis_url=sentinels.url, wait_for_replicas=1)
    worker = yard.worker(concurrency=2)
    running = yard.manager.start("order", {"gate": "after"}).id
    until(lambda: yard.ledger.read("charge"))
    parked = yard.manager.start("order", {"first": "go"}).id
    if fault == "killed":
        sentinels.servers[0].kill()
    else:
        sentinels.proxies[0].flowing.clear()
    until(lambda: sentinels.primary != 0, "a promotion", 60)

    def accepted(change):
        try:
            return change()
        except RedisUnavailable:
            return None

    until(lambda: accepted(lambda: yard.manager.send(parked, "go", idempotency_key="go")), "the signal")
    fresh = until(lambda: accepted(lambda: yard.manager.start("order", idempotency_key="k"))).id
    yard.ledger.open_gate("after")
    assert [yard.manager.result(job, timeout=60).status for job in (running, parked, fresh)] == ["completed"] * 3
    assert (len(yard.ledger.read("charge")), worker.alive) == (3, True)


@pytest.mark.slow
def test_nothing_is_accepted_or_charged_that_no_replica_has(fleet, sentinels):
    yard = fleet(APP, redis_url=sentinels.url, wait_for_replicas=1, lease=2)
    yard.worker(concurrency=2)
    primary = sentinels.client
    for server in sentinels.servers[1:]:
        server.kill()
    for _ in range(2):  # the second finds the job, and writes nothing
        with pytest.raises(RedisUnavailable, match="0 of 1 replicas") as refused:
            yard.manager.start("order", idempotency_key="k")
        assert refused.value.code == "NOT_REPLICATED"
    until(lambda: primary.info("commandstats")["cmdstat_wait"]["calls"] > 6, "the call to outwait its lease")
    assert yard.ledger.read("charge") == []
    with pytest.raises(RedisUnavailable, match="The items from 100 on were not sent"):
        yard.manager.start_many("order", [{"first": "go"}] * 101, delay=3600)
    with closing(Api(yard.manager)) as api:
        assert api.post(f"/v1/jobs/{yard.manager.list().items[0].id}/cancel").status_code == 503
    assert [action.action for action in yard.manager.audit_log()] == ["cancel_job"]
    sentinels.servers[1].start()
    assert yard.manager.result(yard.manager.find("k").id, timeout=60).status == "completed"
    assert len(yard.ledger.read("charge")) == 1


@pytest.mark.slow
def test_a_wrong_service_is_named(sentinels):
    wrong = sentinels.url.replace("/main/", "/other/")
    with (
        closing(GeneralManager(wrong)) as manager,
        pytest.raises(RedisUnavailable, match='primary for "other"') as error,
    ):
        manager.kinds()
    assert not {"p1", "p2"} & set(str(error.value).replace(":", " ").replace("@", " ").replace("=", " ").split())
