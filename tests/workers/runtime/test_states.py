import json
import math
from collections import defaultdict
from datetime import date, datetime
from typing import Annotated, Any

import pytest
from pydantic import AfterValidator, BaseModel, Field, SecretStr, ValidationError

from tests.schemas.generated_models import BERLIN, Dog, Pet, picture
from workyard import App, Finish
from workyard.orchestrator.client.inputs import checked_input
from workyard.schemas.catalog import KindInfo
from workyard.schemas.codec import plain
from workyard.schemas.errors import FatalError, InvalidInput
from workyard.schemas.settings import Settings
from workyard.workers.runtime.states import dump_output, dump_state, parse_input, parse_state

NINE = datetime(2026, 3, 28, 9, tzinfo=BERLIN)
SETTINGS = Settings()
CYCLE = {}
CYCLE["a"] = CYCLE


class State(BaseModel):
    when: datetime | None = None
    day: date | None = None
    best: float = Field(0.0, alias="Best")
    pet: Pet | None = None
    key: SecretStr | None = None
    name: Annotated[str, AfterValidator(str.strip)] = ""
    free: Any = None


def save(**fields):
    notes = []
    return dump_state(State().model_copy(update=fields), State, SETTINGS, notes), notes


def test_an_ordinary_state_is_stored_as_pydantic_writes_it():
    saved, notes = save(pet=Pet(), free={"a": [1]})
    assert (saved.data, notes) == (saved.state.model_dump_json().encode(), [])
    assert parse_state(saved.data, State) == saved.state


def test_a_defaultdict_in_a_dict_field_keeps_its_factory():
    class Counts(BaseModel):
        seen: dict[str, int] = Field(default_factory=lambda: defaultdict(int))

    assert parse_state(dump_state(Counts(), Counts, SETTINGS, []).data, Counts).seen["new"] == 0


def test_a_state_that_is_a_subclass_of_its_model_stays_one():
    saved = dump_state(Dog(tricks=2), Pet, SETTINGS, notes := [])
    assert (parse_state(saved.data, Pet), notes) == (Dog(tricks=2), [])


def test_a_secret_is_kept_and_never_shown():
    saved, _ = save(key=SecretStr("hunter2"))
    assert parse_state(saved.data, State).key.get_secret_value() == "hunter2"
    assert plain(saved.data)["key"] == "**********"


def test_what_a_migration_changes_is_not_overwritten():
    stored = json.loads(save(when=NINE, free=(1, 2), pet=Dog(tricks=2))[0].data)
    stored["when"] = "2030-01-01T00:00:00Z"
    del stored["free"]
    state = parse_state(json.dumps(stored).encode(), State, notes := [])
    assert (state.when.year, state.free, state.pet) == (2030, None, Dog(tricks=2))
    assert "changed when, free" in notes[0]


def test_a_subclass_that_is_gone_stops_the_job_with_its_field():
    with pytest.raises(ValidationError, match=r"pet\n.*no matching classes named Wolf"):
        parse_state(save(pet=Dog())[0].data.replace(b'"Dog"', b'"Wolf"'), State)


@pytest.mark.parametrize(
    ("field", "given", "read"), [("day", "2030-01-05", date(2030, 1, 5)), ("pet", {}, Pet()), ("name", " a ", "a")]
)
def test_the_model_still_converts_what_a_phase_assigns_and_says_so(field, given, read):
    saved, notes = save(**{field: given})
    assert getattr(saved.state, field) == read
    assert f": {field} was " in notes[0]


@pytest.mark.parametrize(
    ("value", "cause"),
    [(object(), "free: Unable"), (CYCLE, "free.a: it contains"), (["\udc80"], "free.0: the text"), (b"\xff", "free: ")],
    ids=["object", "cycle", "surrogate", "bytes"],
)
def test_what_has_no_json_form_is_refused_by_its_field(value, cause):
    with pytest.raises(FatalError, match=cause):
        save(free=value)
    with pytest.raises(FatalError, match=cause):
        dump_output({"free": value}, SETTINGS, [])


def test_a_number_too_long_to_read_is_refused_by_its_field():
    with pytest.raises(FatalError, match=r"free\.a: the number has too many digits"):
        save(free={"a": 10**5000})


def test_an_output_keeps_infinities_inside_models():
    output = plain(dump_output([State(Best=math.inf, free=[-math.inf])], SETTINGS, []))
    assert (output[0]["Best"], output[0]["free"]) == (math.inf, [-math.inf])


@pytest.mark.parametrize(("kind", "field"), [("state", "pet"), ("finish", "homes.0.pet"), ("function", "0")])
def test_an_output_that_leaves_out_a_subclasss_field_says_so(workyard, kind, field):
    app = App(builtins=[])
    app.workflow("state", state=State).phase(name="only")(lambda state, ctx: None)
    app.workflow("finish", state=State).phase(name="only")(lambda state, ctx: Finish({"homes": [state]}))

    @app.function(name="function")
    def adopt(name: str) -> list[Pet]:
        return [Dog(tricks=2) if name else Pet()]

    yard = workyard(app)
    dog, pet = ({"name": "Rex"}, {"name": ""}) if kind == "function" else (State(pet=Dog(tricks=2)), State(pet=Pet()))
    (note,) = yard.run(kind, dog).notes
    assert f"{field}.tricks is left out" in note
    assert yard.run(kind, pet).notes == []


def test_a_tools_result_has_that_note_only_where_it_is_read_as_json(workyard):
    app = App(builtins=["tool"])

    @app.tool()
    def adopt() -> Pet:
        return Dog(tricks=2)

    @app.function()
    def typed(ctx) -> int:
        return ctx.call(adopt).tricks

    yard = workyard(app)
    assert "tricks is left out" in yard.run("tool", {"tool": "adopt"}).notes[0]
    assert ((result := yard.run(typed)).output, result.notes) == (2, [])


def start(value):
    kind = KindInfo.model_construct(name="job", input_schema=State.model_json_schema())
    return parse_input(checked_input(value, kind, SETTINGS)[1].encode(), State)


def test_an_input_from_python_reaches_the_first_phase_equal():
    given = {"when": NINE, "Best": math.inf, "key": SecretStr("k"), "free": {1: (2, math.nan)}, "name": " a "}
    assert picture(start(given)) == picture(State(**given))
    model = State(**given, pet=Dog(tricks=1))
    assert picture(start(model)) == picture(model)


def test_an_input_that_would_change_is_refused_by_its_field():
    with pytest.raises(InvalidInput, match="pet cannot be stored"):
        start({"pet": Dog()})
