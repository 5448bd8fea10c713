import json
import math
from typing import Any

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, TypeAdapter

from tests.schemas.generated_models import Pet, models, picture, types
from workyard.schemas import codec
from workyard.schemas.errors import InvalidInput
from workyard.schemas.jobs import JobResult
from workyard.schemas.values import dump, lenient_json

seeded = settings(
    max_examples=100,
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)


@seeded
@given(st.data())
@pytest.mark.slow
def test_a_generated_model_comes_back_equal(data):
    model, values = data.draw(models())
    value = data.draw(values)
    stored, copy, notes = codec.dump_model(value, model, "It")
    assert notes == ()
    assert picture(copy) == picture(value)
    assert picture(codec.load_model(json.dumps(json.loads(stored)), model)) == picture(value)
    assert codec.plain(stored).keys() <= {*model.model_fields, "more"}


@seeded
@given(st.data())
def test_a_value_of_a_generated_type_comes_back_equal(data):
    hint, values = data.draw(types(2))
    value, adapter = data.draw(values), TypeAdapter(hint)
    encoded = codec.encode(value, adapter, "It", exact=True)
    assert picture(codec.decode(*json.loads(dump(encoded[:2])), adapter)) == picture(value)
    assert picture(codec.decode(*codec.unpack(codec.pack(*encoded[:2])), adapter)) == picture(value)


def test_a_class_that_no_hint_declares_gets_a_note_or_is_refused():
    value, adapter = {"pet": Pet()}, TypeAdapter(Any)
    assert "pet cannot be stored as it is (Pet comes back as dict)" in codec.encode(value, adapter, "It").notes[0]
    with pytest.raises(InvalidInput, match="pet cannot be stored"):
        codec.encode(value, adapter, "It", exact=True)


def test_a_users_own_reserved_key_stays_data():
    value = {codec.EXTRAS_KEY: {"value": 1}, "a": 2}
    assert codec.plain(codec.pack(value)) == value


def test_records_are_valid_json_with_inf_and_nan():
    result = JobResult(id="a", kind="k", status="completed", output=[math.inf, {"a": math.nan}])
    for shown in json.loads(result.model_dump_json()), result.model_dump(mode="json"):
        assert shown["output"] == ["Infinity", {"a": "NaN"}]


def test_anything_can_be_logged():
    class Broken:
        def __repr__(self):
            raise ValueError

    class Holder(BaseModel):
        text: str

    cycle = {}
    cycle["a"] = cycle
    logged = [Broken(), {Broken(): 1}, {"\udc80"}, cycle, 10**5000]
    expected = ["<Broken>", {"<Broken>": 1}, ["?"], {"a": "…"}, "<int of 16,610 bits>"]
    assert json.loads(lenient_json(logged)) == expected
    assert lenient_json(Holder.model_construct(text="\udc80")) == '{"text":"?"}'
