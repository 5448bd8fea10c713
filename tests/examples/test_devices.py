import pytest

from examples.devices import app
from workyard import App


@pytest.fixture
def yard(workyard):
    return workyard(app)


def test_a_drive_reports_each_device_in_order_and_says_that_it_is_simulated(yard):
    assert yard.run("drive", {"destination": "Porto", "songs": ["jazz", "folk"], "seconds": 0}).output == [
        "Sunny and 21 °C in Porto (simulated)",
        "Route to Porto (simulated)",
        "Song: jazz (simulated)",
        "Song: folk (simulated)",
    ]


@pytest.mark.slow
def test_a_route_waits_for_the_monitor_while_a_rental_awaits_approval(yard):
    renting = yard.start("drive", {"destination": "Porto", "movie": "epic", "seconds": 0})
    driving = yard.start("drive", {"destination": "Lyon", "seconds": 0})

    (route,) = yard.manager.list(parent_id=driving.id, status="waiting_lock").items
    assert (route.question.tool, route.question.holders[0].job_id) == ("NavTool", renting.id)
    assert len(yard.manager.list(parent_id=driving.id, status="completed").items) == 4

    yard.answer(renting.id, "approve")
    assert yard.finish(renting.id).output[-1] == "Rented movie: epic (simulated)"
    assert yard.finish(driving.id).status == "completed"


def test_the_reference_setup_has_its_documented_locks_and_is_labelled_simulated(yard):
    inventory = yard.manager.tools()

    assert [(group.name, group.capacity) for group in inventory.groups] == [("MonitorBox", 1)]
    assert {tool.name: (tool.capacity, tool.group) for tool in inventory.tools} == {
        "NavTool": (1, "MonitorBox"),
        "MovieTool": (1, "MonitorBox"),
        "SongTool": (2, None),
        "WeatherTool": (None, None),
    }
    assert all("simulated" in tool.description for tool in inventory.tools)


def test_a_users_app_has_none_of_the_simulated_devices():
    toolbox = App().toolbox
    assert not toolbox.groups
    assert not toolbox.tools.keys() & app.toolbox.tools.keys()
