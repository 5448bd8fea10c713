import shutil
from contextlib import closing

import pytest

from tests.harness.ledger import until
from tests.harness.server import Server, free_port
from workyard import ConfigurationError, RedisUnavailable
from workyard.schemas.settings import load_settings
from workyard.store.store import Store


@pytest.mark.parametrize("password", ["se#cret", "se/cret", "se?cret", "12/cret", "12#cret", "12?cret", "se[cret"])
def test_a_password_that_needs_escaping_is_refused_and_not_shown(password):
    with pytest.raises(ConfigurationError, match="Percent-encode") as raised:
        load_settings(redis_url=f"redis://:{password}@127.0.0.1:1/0")
    assert "cret" not in str(raised.value)


@pytest.mark.parametrize(
    "url", ["redis://:a%23b@h/0", "redis://:a@b@h", "redis://h?username=me@work", "redis://[::1]:1"]
)
def test_a_url_that_can_be_read_is_kept(url):
    assert load_settings(redis_url=url).url == url


def test_a_store_leaves_a_demoted_primary_for_where_its_address_now_leads(server, fleet):
    yard = fleet("tests.apps.inline_fetch:app")
    yard.publish_catalog()
    yard.manager.start("left")
    with closing(Store(yard.store.settings)) as other:
        other.send(("PING",))
        yard.server.client.replicaof("127.0.0.1", free_port())
        shutil.move(server.folder / "s.sock", yard.server.folder / "s.sock")
        for store in (yard.store, other):
            with pytest.raises(RedisUnavailable, match="takes no writes"):
                store.send(("SET", "where", "old"))
            store.send(("SET", "where", "new"))
    assert server.client.get("where") == "new"


@pytest.mark.slow
def test_a_worker_follows_a_failover(fleet):
    yard = fleet("tests.apps.inline_fetch:app")
    yard.worker()
    assert yard.manager.result(yard.manager.start("pair").id, timeout=60).status == "completed"
    old_port, new_port = free_port(), free_port()
    yard.server.client.config_set("bind", "127.0.0.1")
    yard.server.client.config_set("port", old_port)
    yard.server.client.config_set("repl-diskless-sync-delay", 0)
    with closing(Server("--bind", "127.0.0.1", "--port", str(new_port))) as promoted:
        promoted.client.replicaof("127.0.0.1", old_port)
        until(lambda: promoted.client.info()["master_link_status"] == "up", "the replica")
        promoted.client.replicaof("NO", "ONE")
        shutil.move(promoted.folder / "s.sock", yard.server.folder / "s.sock")
        yard.server.client.replicaof("127.0.0.1", new_port)

        with closing(type(yard.manager)(yard.server.url)) as manager:
            assert manager.result(manager.start("pair").id, timeout=60).status == "completed"
