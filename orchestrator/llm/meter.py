"""Holds a step's model calls to the fleet's rates and pauses and to the job's `max_cost`, and says what each cost.

A call is `begin`, the request, and then one journal write with what `used` returns. Or else `after_error`.
"""

import math
import secrets
import time
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from workyard.orchestrator.definitions.models import Tokens, cost_of, no_price, with_fallbacks
from workyard.orchestrator.execution.step import Step
from workyard.schemas.admission import parse_rate
from workyard.schemas.errors import DefinitionError, FatalError, TransientError
from workyard.schemas.jobs import NANODOLLARS
from workyard.schemas.models import ModelInfo
from workyard.schemas.steps import Wait
from workyard.schemas.values import dump, milliseconds
from workyard.store.scripts import models, steps
from workyard.toolbox import fibers

SHORTEST_REPLY = 16
LONGEST_SLEEP = 1000
"""Milliseconds that a call waits in its worker. For longer, the job parks."""
SHORTEST_PAUSE = 0.1
MAX_REFUSALS = 60
"""So many 429s in a row are about an hour of pauses. After that, a 429 is an ordinary transient error."""


@dataclass(frozen=True)
class Grant:
    """Leave to make one call."""

    model: ModelInfo
    call: str
    prompt_tokens: int
    max_reply_tokens: int | None
    """What `max_cost` has reserved for the reply. The request must carry this limit."""
    last_of_budget: bool
    booked: dict[str, Any] | None


class Meter:
    def __init__(self, step: Step, models: Mapping[str, ModelInfo], before_parking: Callable[[], object]) -> None:
        self._step = step
        self._models = models
        self._before_parking = before_parking

    def model(self, name: str) -> ModelInfo:
        return self._models.get(name) or ModelInfo(name=name)

    def choices(self, name: str) -> list[ModelInfo]:
        return with_fallbacks(name, self._models.get)

    def begin(
        self,
        choices: Sequence[ModelInfo],
        prompt_tokens: int,
        longest_reply: Callable[[str], int],
        *,
        park: bool = True,
        shortest: int | None = None,
    ) -> Grant:
        """Wait for a turn at the first of `choices` that is not paused. May park the job.

        `shortest` is for a request whose limit on its reply cannot be lowered: the budget must cover that many tokens.
        """
        call, began = secrets.token_hex(4), time.monotonic()
        while True:
            wake_at = math.inf
            for model in choices:
                longest = longest_reply(model.name) if "budgets" in self._step.record else None
                lengths = () if longest is None else (shortest or SHORTEST_REPLY, longest)
                reply = self._ask(model, call, prompt_tokens, lengths, has_fallback=model is not choices[-1])
                if "paused" not in reply:
                    break
                wake_at = min(wake_at, reply["paused"])
            if "refused" in reply:
                raise _over_budget(reply, self._step.job_id)
            if "at" not in reply:
                affordable = longest and _affordable(model, _at_most(prompt_tokens), reply["allowed"], longest)
                return Grant(model, call, prompt_tokens, affordable, affordable != longest, reply.get("booked"))
            wake_at = min(wake_at, reply["at"])
            if park and wake_at - reply["now"] + 1000 * (time.monotonic() - began) > LONGEST_SLEEP:
                self._before_parking()
                # A timer fires a little late, and a rate's room would go unused meanwhile.
                until = wake_at - (LONGEST_SLEEP / 2 if model.rate or model.token_rate else 0)
                self._step.park(Wait("budget" if reply.get("for_budget") else "rate", until=int(until)))
            fibers.sleep((wake_at - reply["now"]) / 1000)

    def used(self, grant: Grant, tokens: Tokens, duration_ms: int, answered_by: str | None = None) -> dict[str, str]:
        """The arguments of `steps.record` that count a reply."""
        counts = {"input_tokens": tokens.input, "output_tokens": tokens.output}
        model = self.model(answered_by) if answered_by else grant.model
        cost = fibers.blocking(lambda: cost_of(model, tokens))  # the first loads the price list
        priced = {} if cost is None else {"priced_calls": 1, "nanodollars": cost}
        usage = counts | priced | {"model_calls": 1, "model_ms": duration_ms}
        return {"usage": dump(usage), "model_call": _ended(grant, cost=cost, prompt=grant.prompt_tokens, **counts)}

    def after_error(self, grant: Grant, error: BaseException, choices: list[ModelInfo]) -> list[ModelInfo]:
        """Give back what was set aside for the call, and return the models with which to make it again, if any."""
        code, retry_after = getattr(error, "code", None), getattr(error, "retry_after", None)
        if code != "RATE_LIMIT_EXCEEDED":
            steps.record(self._step, model_call=_ended(grant))
        else:  # every caller of the model pauses
            pause = None if retry_after is None else milliseconds(max(retry_after, SHORTEST_PAUSE))
            ended = _ended(grant, limited=True, pause=pause)
            data = dump({"model": grant.model.name, "retry_after": retry_after})
            reply = steps.record(self._step, model_call=ended, event="model.rate_limited", data=data)
            if reply.get("refusals", 0) < MAX_REFUSALS:
                return choices
        is_down = isinstance(error, TransientError) or code == "QUOTA_EXCEEDED"
        return choices[choices.index(grant.model) + 1 :] if is_down else []

    def _ask(self, model: ModelInfo, call: str, prompt: int, lengths: Sequence[int], **more: Any) -> dict[str, Any]:
        for name, rate in (("calls", model.rate), ("tokens", model.token_rate)):
            if rate:
                limit, seconds = parse_rate(rate, "A rate", DefinitionError)
                more |= {name: limit, f"{name}_period": 1000 * seconds}
        if lengths:
            costs = (_worst_cost(model, _at_most(prompt), reply) for reply in lengths)
            more |= dict(zip(("least", "most"), costs, strict=True))
        return models.begin_call(self._step, model=model.name, call=call, prompt=prompt, **more)


def _ended(grant: Grant, **facts: Any) -> str:
    facts |= {"model": grant.model.name, "call": grant.call, "booked": grant.booked}
    return dump({name: value for name, value in facts.items() if value is not None})


def _at_most(estimated_tokens: int) -> int:
    """Only the provider knows a prompt's tokens, so a budget allows for a third more than our estimate."""
    return estimated_tokens * 4 // 3


def _worst_cost(model: ModelInfo, prompt: int, reply: int) -> int:
    if (cost := cost_of(model, Tokens(prompt, reply))) is None:
        raise FatalError(no_price(model.name), code="MODEL_HAS_NO_PRICE")
    return cost


def _affordable(model: ModelInfo, prompt: int, allowed: int, longest: int) -> int:
    """The longest reply that keeps the call within `allowed`. Prices may have tiers, so it is searched for."""
    return bisect_right(range(1, longest + 1), allowed, key=lambda reply: _worst_cost(model, prompt, reply))


def _over_budget(reply: dict[str, Any], job_id: str) -> FatalError:
    whose = "The job" if reply["owner"] == job_id else f"Job {reply['owner']}, whose max_cost covers this one,"
    if reply["refused"] == "gone":
        message = f"{whose} has expired or was deleted. Retry this job with a max_cost of its own."
    else:
        spent, limit = (reply["budget"][name] / NANODOLLARS for name in ("spent", "limit"))
        message = f"{whose} has spent ${spent:g} of its ${limit:g} (max_cost), and the rest does not cover the next "
        message += "model call. Retry it with a higher max_cost to go on."
    return FatalError(message, code="COST_BUDGET_EXCEEDED")
