import json

import pytest

from tests.harness.api import Api

pytestmark = pytest.mark.slow
APP = "tests.apps.waiting:app"


def test_a_token_works_until_it_is_revoked(fleet):
    yard = fleet(APP)
    secret = yard.cli("token", "create", "ci", "--role", "viewer", "--label", "tenant:a").stdout.strip()
    listed = yard.cli("token", "list", "--json").stdout
    assert (json.loads(listed)["items"][0]["label"], secret in listed) == ("tenant:a", False)
    with Api(yard.manager, headers={"authorization": f"Bearer {secret}"}) as api:
        before = api.get("/v1/jobs").status_code
        yard.cli("token", "revoke", "ci")
        assert (before, api.get("/v1/jobs").status_code) == (200, 401)


def test_stop_other_takes_the_slot_and_the_history_shows_who_had_it(fleet, ledger):
    yard = fleet(APP, cancel_grace=0.1)
    yard.worker(concurrency=2)
    holder = yard.manager.start("stuck")
    ledger.wait_for("began")
    waiter = yard.wait_for_status(yard.manager.start("stuck").id, "waiting_lock")
    assert yard.cli("stop-other", holder.id, waiter.id).returncode == 2
    assert yard.cli("stop-other", waiter.id[:8], holder.id[:8]).returncode == 0
    ledger.wait_for("began", job=waiter.id)
    assert waiter.id in yard.manager.result(holder.id).error.message
    with Api(yard.manager) as api:
        assert [use["job_id"] for use in api.get("/v1/tools/hang/uses").json()["uses"]] == [holder.id]


def test_graph_draws_a_kinds_phases(fleet, tmp_path):
    yard = fleet()
    yard.publish_catalog()
    assert yard.cli("graph", "agent", "--output", "agent.drawio.svg").returncode == 0
    assert all(phase in (tmp_path / "agent.drawio.svg").read_text() for phase in ("thinking", "acting"))
