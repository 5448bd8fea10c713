"""Slots that belong to a host, calls of several slots, and slots that fail."""

import pytest

from workyard import App, DefinitionError, SlotFaulty
from workyard.schemas.errors import ConfigurationError


@pytest.fixture
def farm(bench):
    """`train` stays on its slots until it is approved, if its tag begins with "!"."""
    bench.app.group("gpu", per_host=True)
    bench.broken = set()

    @bench.app.tool(group="gpu", slots=lambda gpus: gpus, confirm=lambda tag: tag.startswith("!"))
    def train(ctx, tag: str = "", gpus: int = 1) -> str:
        bench.ran.append(tag)
        if faulty := [slot for slot in ctx.slots if f"{ctx.host}{slot}" in bench.broken]:
            raise SlotFaulty("No answer.", slot=faulty[0])
        return ctx.host + "".join(ctx.slots)

    bench._publish()
    bench.add_host("a", gpu=[0, 1, 2, 3])
    bench.add_host("b", gpu=[0, 1])
    return bench


def approve(farm, job):
    farm.answer(job, "approve")
    return farm.output(job)


def test_small_calls_are_packed_so_that_a_whole_host_stays_free(farm):
    small = [farm.call("train", tag="!") for _ in range(2)]
    assert farm.output(farm.call("train", gpus=4)) == "a0123"
    assert [approve(farm, job) for job in small] == ["b0", "b1"]
    assert farm.leftovers() == []


def test_a_big_call_keeps_the_free_slots_of_one_host_while_small_ones_use_the_other(farm):
    pair, single = farm.call("train", tag="!", gpus=2), farm.call("train", tag="!")
    big = farm.call("train", tag="big", gpus=4)
    assert [farm.output(farm.call("train")) for _ in range(2)] == ["a1", "a1"]  # two may pass it
    late = farm.call("train", tag="late")
    assert [farm.manager.status(job).waiting.place for job in (big, late)] == [1, 2]

    assert (approve(farm, pair), farm.output(late), farm.status(big)) == ("b01", "b0", "waiting_lock")
    assert (approve(farm, single), farm.output(big)) == ("a0", "a0123")


def test_a_call_that_no_host_can_serve_says_why_blocks_nobody_and_runs_when_one_comes(farm):
    big = farm.call("train", gpus=5)
    job = farm.manager.status(big)
    assert (
        job.waiting.detail
        == job.question.prompt
        == 'It needs 5 slots of "gpu", and the most that a live host can offer is 4.'
    )
    assert farm.output(farm.call("train", gpus=4)) == "a0123"
    farm.add_host("c", gpu="vwxyz")
    assert farm.output(big) == "cvwxyz"


def test_a_call_approved_on_a_host_that_has_gone_runs_on_another(farm):
    job = farm.call("train", tag="!")
    assert farm.use("gpu").holders[0].host == "b"
    farm.remove_host("b")
    assert (approve(farm, job), farm.use("gpu").capacity) == ("a0", 4)


def test_a_host_that_comes_back_does_not_lend_a_slot_that_is_still_held(farm):
    holder = farm.call("train", tag="!")
    farm.remove_host("b")
    farm.add_host("b", gpu=[0, 1])
    assert (farm.output(farm.call("train")), approve(farm, holder)) == ("b1", "b0")


def test_a_hold_stays_on_its_host_and_is_lost_with_it(farm):
    def twice(ctx):
        with ctx.hold("gpu"):
            return [ctx.call_tool("train"), ctx.ask("Go on?"), ctx.call_tool("train")]

    first, second = farm.phase(twice), farm.phase(twice)
    farm.answer(second, "reply", text="yes")
    assert farm.output(second) == ["b1", "yes", "b1"]
    farm.remove_host("b")
    farm.answer(first, "reply", text="yes")
    assert (farm.error(first).code, farm.leftovers()) == ("SLOT_LOST", [])


@pytest.mark.parametrize("host_stays", [True, False])
def test_an_undo_waits_for_the_host_of_its_call_while_that_host_lives(farm, host_stays):
    undone = []
    farm.add("load", group="gpu", undo=lambda ctx: undone.append(ctx.host))
    job = farm.phase(lambda ctx: [ctx.call_tool("load"), ctx.ask("Go on?")])
    assert farm.events(job, "tool.started")[0]["host"] == "b"
    holder = farm.call("train", tag="!", gpus=2)
    farm.manager.cancel(job)
    farm.work()
    assert (undone, farm.output(farm.call("train"))) == ([], "a0")

    approve(farm, holder) if host_stays else farm.remove_host("b")
    result = farm.finish(job)
    assert (result.status, undone) == ("canceled", ["b" if host_stays else "a"])
    assert result.notes == ([] if host_stays else ['"load" ran on host "b", and was undone on "a".'])


def test_a_faulty_slot_is_disabled_and_its_call_runs_on_another(farm):
    farm.broken = {"b1"}
    job = farm.call("train", gpus=2)
    assert farm.output(job) == "a01"
    assert [(s.host, s.name, s.disabled.reason) for s in farm.use("gpu").slot_use if s.disabled] == [
        ("b", "1", f"No answer. (job {job})")
    ]
    assert [event["outcome"] for event in farm.events(job, "tool.finished")] == ["error", "ok"]


def test_a_call_that_finds_every_slot_faulty_does_not_disable_them_all(farm):
    farm.broken = {host + slot for host in "ab" for slot in "0123"}
    job = farm.call("train")
    assert (farm.error(job).code, farm.use("gpu").capacity) == ("SLOT_FAULTY", 3)
    farm.broken = set()
    farm.retry(job)
    assert farm.output(job) == "a1"


def test_several_groups_are_taken_together_and_each_shows_its_slots(bench):
    bench.app.group("gpu", slots=["x", "y", "z"])
    bench.app.group("licence", slots=["L"])
    bench.add("read", group="licence", confirm=True)
    bench.app.tool(name="solve", group=["gpu", "licence"], slots=2)(lambda ctx: [ctx.slots, ctx.slots_by_group])
    reader, solver = bench.call("read"), bench.call("solve")
    assert (bench.status(solver), bench.holders("gpu")) == ("waiting_lock", [])
    bench.answer(reader, "approve")
    assert bench.output(solver) == [["x", "y"], {"gpu": ["x", "y"], "licence": ["L"]}]


@pytest.mark.parametrize(
    ("size", "code"), [(3, "TOO_MANY_SLOTS"), (0, "INVALID_ARGUMENTS"), (1.5, "INVALID_ARGUMENTS")]
)
def test_a_size_that_can_never_be_served_is_refused(bench, size, code):
    bench.app.group("gpu", slots=["x", "y"])
    bench.add("train", group="gpu", slots=lambda: size)
    assert bench.error(bench.call("train")).code == code


def test_a_mistake_in_a_definition_is_named(farm):
    app = App(builtins=[])
    app.group("turns", order="fair")
    app.group("ranks", order="priority")
    for define, words in [
        (lambda: app.group("g", per_host=True, slots=["0"]), "Each host names its own"),
        (lambda: app.group("g", order="lifo"), "fifo"),
        (lambda: app.group("g", per_hots=True), "no option"),
        (lambda: app.tool(name="t", slots=2)(lambda: 1), "without group"),
        (lambda: app.tool(name="t", group="turns", slots=0)(lambda: 1), "above 0"),
        (lambda: app.tool(name="t", rate_cost=lambda: 1)(lambda: 1), "without rate"),
        (lambda: app.tool(name="t", group=["turns", "ranks"])(lambda: 1), "one order"),
        (lambda: app.tool(name="t", group=["turns", "turns"])(lambda: 1), "distinct"),
    ]:
        with pytest.raises(DefinitionError, match=words):
            define()
    with pytest.raises(ConfigurationError, match="per_host=True"):
        farm.add_host("c", tpu=[0])
