"""Hypothesis strategies for pydantic models and their instances."""

import dataclasses
import enum
import itertools
from collections import deque
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any, Generic, NamedTuple, TypeVar
from uuid import UUID
from zoneinfo import ZoneInfo

from hypothesis import strategies as st
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PrivateAttr,
    RootModel,
    SecretStr,
    computed_field,
    create_model,
)

BERLIN = ZoneInfo("Europe/Berlin")
T = TypeVar("T")


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Pet(BaseModel):
    name: str = ""


class Dog(Pet):
    tricks: float = 0.0


class Box(BaseModel, Generic[T]):
    item: T


class Point(NamedTuple):
    x: float
    at: datetime


@dataclasses.dataclass
class Tally:
    __pydantic_config__ = ConfigDict(extra="ignore")
    a: float = 0.0
    b: int = dataclasses.field(init=False, default=0)


def tally(a, b):
    made = Tally(a)
    made.b = b
    return made


class Base(BaseModel):
    _hidden: Any = PrivateAttr(None)

    @computed_field
    def size(self) -> int:
        return 1


texts, numbers, floats = st.text(max_size=4), st.integers(-(2**70), 2**70), st.floats()
moments = st.datetimes(
    datetime(1990, 1, 1),  # noqa: DTZ001
    datetime(2040, 1, 1),  # noqa: DTZ001
    timezones=st.sampled_from([None, UTC, BERLIN, ZoneInfo("America/Lima")]),
)
keys = texts | numbers | st.dates() | st.just("$workyard")
anything = st.recursive(
    st.none() | st.booleans() | floats | keys | moments | st.uuids() | st.decimals(allow_nan=False),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.tuples(inner, inner)
        | st.sets(keys | floats.filter(lambda f: f == f), max_size=3)
        | st.dictionaries(keys, inner, max_size=2)
    ),
    max_leaves=4,
)
LEAVES = [
    (int, numbers),
    (float, floats),
    (str, texts),
    (bytes, texts.map(str.encode)),
    (Decimal, st.decimals(allow_nan=False, allow_infinity=False)),
    (UUID, st.uuids()),
    (datetime, moments),
    (timedelta, st.timedeltas(timedelta(-999), timedelta(999))),
    (Colour, st.sampled_from(Colour)),
    (SecretStr, texts.map(SecretStr)),
    (Any, anything),
    (Any, anything),
    (Pet, st.builds(Pet, name=texts) | st.builds(Dog, tricks=floats)),
    (Tally, st.builds(tally, floats, numbers)),
    (Point, st.builds(Point, floats, moments)),
    (set[float], st.sets(floats.filter(lambda f: f == f), max_size=3)),
    (dict[int, float], st.dictionaries(numbers, floats, max_size=2)),
    (int | float | str, numbers | floats | texts),
    (str | date, st.dates() | st.dates().map(str)),
    (Colour | str, st.sampled_from([*Colour, "red"])),
    (list[int] | tuple[int, ...], st.lists(numbers, max_size=2) | st.tuples(numbers)),
    (Annotated[int, AfterValidator(lambda n: n + 1)], numbers),
    (Annotated[str, AfterValidator(lambda text: f"<{text}>")], texts),
    (Annotated[float, PlainSerializer(lambda f: round(f, 1))], floats),
]


@st.composite
def types(draw, depth):
    """A hint, and a strategy for its values."""
    shape = draw(st.integers(0, 11)) if depth else 11
    if shape > 7:
        return draw(st.sampled_from(LEAVES))
    if shape == 7:
        return draw(models(depth - 1))
    hint, values = draw(types(depth - 1))
    few = st.lists(values, max_size=2)
    return [
        lambda: (list[hint], few),
        lambda: (hint | None, values | st.none()),
        lambda: (dict[str, hint], st.dictionaries(texts, values, max_size=2)),
        lambda: (tuple[hint, int], st.tuples(values, numbers)),
        lambda: (deque[hint], st.builds(deque, few, st.sampled_from([None, 3]))),
        lambda: (Box[hint], values.map(lambda item: Box[hint].model_construct(item=item))),
        lambda: (RootModel[hint], values.map(RootModel[hint].model_construct)),
    ][shape]()


@st.composite
def models(draw, depth=2):
    fields, values = {}, {}
    for n in range(draw(st.integers(1, 3))):
        hint, values[f"f{n}"] = draw(types(depth))
        options = draw(st.sampled_from([{}, {}, {"alias": f"F{n}"}, {"exclude": True, "default": None}]))
        fields[f"f{n}"] = (hint, Field(**options))
    extra = draw(st.sampled_from(["ignore", "allow", "forbid"]))
    config = ConfigDict(extra=extra, frozen=draw(st.booleans()))
    base = draw(st.sampled_from([BaseModel, Base]))
    model = create_model(f"Model{next(_NUMBERS)}", __base__=base, __config__=config, **fields)

    def build(given, more, hidden):
        made = model.model_construct(**given, **({"more": more} if extra == "allow" else {}))
        if base is Base:
            made._hidden = hidden
        return made

    return model, st.builds(build, st.fixed_dictionaries(values), anything, anything)


_NUMBERS = itertools.count()


def picture(value):
    """A form for comparing that shares no code with the codec."""
    if isinstance(value, BaseModel):
        inside = [sorted(vars(value).items()), value.__pydantic_extra__ or {}, value.__pydantic_private__ or {}]
        return type(value), picture(inside)
    if isinstance(value, dict):
        return type(value), picture(list(value.items()))
    if isinstance(value, list | tuple | deque):
        return type(value), getattr(value, "maxlen", None), [picture(item) for item in value]
    if isinstance(value, set):
        return sorted(map(repr, value))
    if isinstance(value, datetime):
        return value.isoformat(), value.fold, getattr(value.tzinfo, "key", None)
    return repr(value.get_secret_value() if isinstance(value, SecretStr) else value), type(value)
