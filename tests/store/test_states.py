import json

from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from tests.harness.stepped import RealYard
from workyard import App, Goto
from workyard.store.states import difference, whole

TEXT = json.dumps([n * 7919 % 10007 for n in range(2000)]).encode()
EDITS = st.lists(st.tuples(st.integers(0, len(TEXT)), st.integers(0, 300), st.binary(max_size=100)), max_size=6)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.sampled_from([TEXT, b"a" * len(TEXT), b"ab\n" * 3000]), EDITS)
def test_a_difference_gives_the_state_back(base, edits):
    state = base
    for at, removed, added in edits:
        state = state[:at] + added + state[at + removed :]
    stored = difference(base, state)
    assert stored is None or whole(stored, base) == state


def test_a_small_change_is_small_and_an_unlike_state_is_stored_whole():
    assert len(difference(TEXT, b"7" + TEXT[:5000] + b"new" + TEXT[5010:])) < 100
    assert difference(TEXT, TEXT[::-1]) is None


class Notes(BaseModel):
    text: str
    round: int = 0


def test_every_checkpoint_of_a_state_that_barely_changes_reads_whole_and_takes_little_room(server):
    app = App(builtins=[])

    @app.workflow("notes", state=Notes).phase
    def edit(state, ctx):
        state.round += 1
        return Goto("edit") if state.round < 20 else None

    with RealYard(app, server) as yard:
        job = yard.start("notes", {"text": TEXT.decode(), "round": 0})
        states = [checkpoint.state for checkpoint in yard.manager.checkpoints(job.id)]

    assert states == [{"text": TEXT.decode(), "round": n} for n in range(21)]
    assert server.client.memory_usage(f"workyard:job:{job.id}:data", samples=0) < 3 * len(TEXT)
