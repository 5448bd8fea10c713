import json
import math
import operator
from datetime import date, datetime

import pytest
from pydantic import BaseModel, Field, SecretStr

from tests.schemas.generated_models import BERLIN, Dog, Pet, picture
from workyard import App, DefinitionError, ToolContext
from workyard.toolbox.spec import tool_from_function


class Parcel(BaseModel):
    weight: float


def test_a_spec_comes_from_the_name_the_docstring_and_the_hints(bench):
    @bench.app.tool
    async def ship(parcel: Parcel, json: date, context: ToolContext, copy: int = Field(1, ge=1)) -> Parcel:
        """Send a parcel."""
        return Parcel(weight=parcel.weight * copy + json.day + len(context.labels))

    assert bench.output(bench.call("ship", parcel={"weight": 2}, json="2030-01-05")) == {"weight": 7}
    spec = bench.use("ship")
    assert (spec.description, spec.params["required"]) == ("Send a parcel.", ["parcel", "json"])
    assert list(spec.params["properties"]) == ["parcel", "json", "copy"]
    assert spec.result["required"] == ["weight"]


@pytest.mark.parametrize(
    "rule", [lambda key: key, lambda args: args["key"], lambda **args: args["key"], operator.itemgetter("key")]
)
def test_a_rule_takes_arguments_by_name_or_as_one_dict(bench, rule):
    bench.add("pay", lock_key=rule, confirm=True)
    jobs = [bench.call("pay", key=key) for key in "aba"]
    assert [bench.status(job) for job in jobs] == ["waiting_confirm", "waiting_confirm", "waiting_lock"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"lock_key": lambda kye: kye}, "one of tag, key by name"), ({"confirm": lambda key: key > 1}, "TypeError")],
)
def test_a_faulty_rule_fails_the_call_rather_than_let_it_through(bench, options, cause):
    bench.add("pay", **options)
    assert cause in bench.error(bench.call("pay")).message
    assert bench.ran == []


async def decide(amount):
    return False


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"capacity": 0}, "above 0"),
        ({"group": "gpu"}, "unknown group"),
        ({"rate": "fast"}, '"60/m"'),
        ({"timeout": -1}, "seconds above 0"),
        ({"on_reject": "ignore"}, "on_reject"),
        ({"lock_key": "amount"}, "function of its arguments"),
        ({"confirm": lambda amount, payee: True}, '"payee"'),
        ({"confirm": decide}, "async def"),
        ({"capacty": 1}, 'no option "capacty"'),
        ({"name": "a b"}, "cannot name a tool"),
        ({"name": "taken"}, "twice"),
    ],
)
def test_a_tool_that_cannot_work_fails_at_import(options, cause):
    app = App(builtins=[])
    app.tool(name="taken")(lambda: None)

    def pay(amount: int) -> None:
        pass

    with pytest.raises(DefinitionError, match=cause):
        app.tool(**options)(pay)


@pytest.mark.parametrize(
    "options", [{"capacity": 0}, {"slots": []}, {"slots": ["a", "a"]}, {"slots": ["a"], "capacity": 2}]
)
def test_a_group_that_cannot_work_fails_at_import(options):
    with pytest.raises(DefinitionError, match='"gpu"'):
        App(builtins=[]).group("gpu", **options)


def test_arguments_and_results_come_back_equal_from_their_stored_form():
    def book(when: datetime, limit: float, pet: Pet, day: date, key: SecretStr) -> tuple[datetime, float, Pet]:
        return when, limit, pet

    def stored(encoded):
        assert encoded.notes == ()
        return json.loads(json.dumps(encoded[:2]))

    spec = tool_from_function(book, None, {})
    given = {"when": datetime(2026, 3, 28, 9, tzinfo=BERLIN), "limit": math.inf, "pet": Dog(tricks=2)}
    call = spec.bind_encoded(*stored(spec.encode_arguments(given | {"day": "2030-01-05", "key": SecretStr("k")})))
    assert picture(call.values) == picture(given | {"day": date(2030, 1, 5), "key": SecretStr("k")})
    value, extras = stored(spec.encode_result(call.function(None)))
    assert value == ["2026-03-28T09:00:00+01:00", math.inf, {"name": ""}]
    assert picture(spec.decode_result(value, extras)) == picture(tuple(given.values()))
