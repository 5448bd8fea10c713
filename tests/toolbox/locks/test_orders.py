"""Who goes first, and limits by key and by cost."""


def line_up(bench, order, *jobs):
    """Returns the holder, and the ids of jobs that are each (tag, priority, key) or seconds to let pass."""
    bench.add("use", capacity=1, order=order, confirm=lambda tag: tag == "holder")
    holder, ids = bench.call("use", tag="holder"), []
    for job in jobs:
        if isinstance(job, int):
            bench.advance(job)
            continue
        ids.append(bench.manager.start("tool", {"tool": "use", "args": {"tag": job[0]}}, priority=job[1]).id)
        bench.give_key(ids[-1], job[2])
        bench.work()
    return holder, ids


def test_a_high_job_goes_first_until_a_low_one_has_aged(bench):
    jobs = ("old", "low", ""), 610, ("low", "low", ""), ("normal", "normal", ""), ("high", "high", "")
    holder, ids = line_up(bench, "priority", *jobs)
    assert [bench.manager.status(job).waiting.place for job in ids] == [1, 4, 3, 2]
    assert sorted(job.waiting.place for job in bench.manager.list(status="waiting_lock").items) == [1, 2, 3, 4]
    bench.answer(holder, "approve")
    assert bench.ran[1:] == ["old", "high", "normal", "low"]


def test_keys_take_turns(bench):
    holder, _ = line_up(bench, "fair", *((tag, "normal", tag[0]) for tag in ("a1", "a2", "a3", "b1", "b2", "c1")))
    bench.answer(holder, "approve")
    assert bench.ran[1:] == ["a1", "b1", "c1", "a2", "b2", "a3"]


def test_a_key_has_a_capacity_of_its_own(bench):
    bench.add("sync", lock_key=lambda key: key, key_capacity=2, confirm=True)
    jobs = [bench.call("sync", key=key) for key in "xxxy"]
    assert [bench.status(job)[8:] for job in jobs] == ["confirm", "confirm", "lock", "confirm"]
    bench.answer(jobs[0], "approve")
    assert bench.status(jobs[2]) == "waiting_confirm"


def test_each_rate_key_has_the_whole_rate(bench):
    bench.add("sync", rate="2/m", rate_key=lambda key: key)
    for key in "xxxyy":
        bench.call("sync", tag=key, key=key)
    assert bench.ran == list("xxyy")
    bench.advance(61)
    assert bench.ran == list("xxyyx")


def test_costs_add_up_to_the_rate_and_a_dear_call_keeps_its_turn(bench):
    bench.add("ask", rate="100/m", rate_cost=lambda tag: int(tag))
    bench.call("ask", tag="30")
    bench.advance(20)
    for cost in ("60", "40", "5", "0"):
        bench.call("ask", tag=cost)
    assert bench.ran == ["30", "60", "0"]
    bench.advance(41)
    assert bench.ran[3:] == ["40"]
    bench.advance(20)
    assert bench.ran[4:] == ["5"]
    assert "from 0 to 100" in bench.error(bench.call("ask", tag="101")).message


def test_a_canceled_call_gives_back_the_cost_that_it_booked(bench):
    bench.add("ask", rate="100/m", rate_cost=lambda tag: int(tag))
    bench.call("ask", tag="50")
    bench.manager.cancel(bench.call("ask", tag="100"))
    assert bench.output(bench.call("ask", tag="49")) == "49"
