"""Checks what `app.model` is given, and finds a model's price and fallbacks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from importlib.util import find_spec
from typing import Any

from pydantic import ValidationError

from workyard.schemas.admission import parse_rate
from workyard.schemas.errors import DefinitionError, InvalidInput, describe_faults
from workyard.schemas.jobs import NANODOLLARS
from workyard.schemas.models import HOW_TO_NAME, MODEL_NAME, ModelInfo, Price

MILLION = 1_000_000
PRICE_LIST_NAMES = {
    "azure_openai": "azure",
    "bedrock": "aws",
    "bedrock_converse": "aws",
    "google_genai": "google",
    "google_vertexai": "google",
    "mistralai": "mistral",
    "xai": "x-ai",
}
"""The providers that LangChain and genai-prices call by different names."""


@dataclass(frozen=True)
class Tokens:
    """What a call used. `input` includes the tokens that were read from the provider's cache, or written to it."""

    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0


def define_model(
    name: str, rate: str | None, token_rate: str | None, price: Price | Mapping[str, Any] | None, fallback: str | None
) -> ModelInfo:
    for given in (name, *([] if fallback is None else [fallback])):
        if not (isinstance(given, str) and MODEL_NAME.fullmatch(given)):
            raise DefinitionError(f"{given!r} cannot name a model. {HOW_TO_NAME}")
    if fallback == name:
        raise DefinitionError(f'The model "{name}" cannot be its own fallback.')
    for option, value in (("rate", rate), ("token_rate", token_rate)):
        if value is not None:
            parse_rate(value, f'The {option} of the model "{name}"', DefinitionError)
    try:
        checked = None if price is None else Price.model_validate(price)
    except ValidationError as error:
        message = f'The price of the model "{name}" must be like Price(input=0.25, output=2), in dollars per million '
        raise DefinitionError(f"{message}tokens: {describe_faults(error.errors())}") from None
    return ModelInfo(name=name, rate=rate, token_rate=token_rate, price=checked, fallback=fallback)


def with_fallbacks(name: str, find: Callable[[str], ModelInfo | None]) -> list[ModelInfo]:
    """The model, its fallback, that one's fallback, and so on, each once."""
    chain = {name: find(name) or ModelInfo(name=name)}
    while (name := chain[name].fallback or name) not in chain:
        chain[name] = find(name) or ModelInfo(name=name)
    return list(chain.values())


def cost_of(model: ModelInfo, tokens: Tokens) -> int | None:
    """In billionths of a dollar, or None if the model has no price."""
    dollars = _listed_cost(model.name, tokens) if model.price is None else _own_cost(model.price, tokens)
    return None if dollars is None else round(dollars * NANODOLLARS)


def check_prices(name: str | None, find: Callable[[str], ModelInfo | None]) -> None:
    """A slim client has no price list, and leaves this to the worker."""
    for model in with_fallbacks(name, find) if name and find_spec("genai_prices") else ():
        if cost_of(model, Tokens(1, 1)) is None:
            raise InvalidInput(no_price(model.name), code="MODEL_HAS_NO_PRICE")


def no_price(name: str) -> str:
    return (
        f'max_cost cannot be kept, since the model "{name}" has no known price. '
        f'Give it one with app.model("{name}", price=Price(input=..., output=...)).'
    )


def _own_cost(price: Price, tokens: Tokens) -> Decimal:
    saved = tokens.cache_read * (0 if price.cached_input is None else price.input - price.cached_input)
    return (tokens.input * price.input - saved + tokens.output * price.output) / MILLION


def _listed_cost(name: str, tokens: Tokens) -> Decimal | None:
    from genai_prices import Usage, calc_price  # it takes a second to load

    provider, _, model = name.partition(":")
    cached = {"cache_read_tokens": tokens.cache_read or None, "cache_write_tokens": tokens.cache_write or None}
    usage = Usage(input_tokens=tokens.input, output_tokens=tokens.output, **cached)
    try:
        return calc_price(usage, model, provider_id=PRICE_LIST_NAMES.get(provider, provider)).total_price
    except LookupError:
        return None
