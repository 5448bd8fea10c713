"""What `app.model` says of a language model, and amounts of money."""

import math
import re
from decimal import Decimal
from typing import Annotated

from pydantic import ConfigDict, Field

from workyard.schemas.errors import InvalidInput
from workyard.schemas.jobs import NANODOLLARS, Record

MODEL_NAME = re.compile(r"[a-z_-]+:\S+")
HOW_TO_NAME = 'Write it as provider:name, such as "openai:qwen3:8b" for a model in Ollama.'
HIGHEST_MAX_COST = 50_000
"""Redis's JSON keeps 14 digits, and amounts are stored in billionths of a dollar."""

Dollars = Annotated[Decimal, Field(ge=0)]


class Price(Record):
    """US dollars per million tokens. Input tokens that the provider had cached cost `cached_input`, or else `input`."""

    model_config = ConfigDict(extra="forbid")

    input: Dollars
    output: Dollars
    cached_input: Dollars | None = None


class ModelInfo(Record):
    name: str
    rate: str | None = None
    token_rate: str | None = None
    price: Price | None = None
    fallback: str | None = None


def checked_max_cost(max_cost: object) -> int:
    """In billionths of a dollar."""
    if isinstance(max_cost, int | float | Decimal) and not isinstance(max_cost, bool):  # noqa: SIM102
        if math.isfinite(max_cost) and 0 < (amount := round(max_cost * NANODOLLARS)) <= HIGHEST_MAX_COST * NANODOLLARS:
            return amount
    raise InvalidInput(f"max_cost must be US dollars, above 0 and at most {HIGHEST_MAX_COST:,}, not {max_cost!r}.")
