from examples.gpu_farm import app


def test_a_sweep_trains_in_subprocesses_that_see_only_their_devices_and_avoids_a_broken_one(workyard, monkeypatch):
    monkeypatch.setenv("BROKEN_GPU", "0")
    yard = workyard(app, host="a", slots="gpu=0,1,2")

    assert yard.run("sweep", {"rates": [0.1, 0.01]}).output == {
        "rate": 0.01,
        "loss": 0.2,
        "host": "a",
        "devices": "1,2",
    }
    assert [slot.name for slot in yard.manager.tools().groups[0].slot_use if slot.disabled] == ["0"]
