"""What routing decides."""

from dataclasses import dataclass, field
from typing import Literal

from workyard.orchestrator.chat.references import Reference

Intent = Literal["start", "status", "cancel", "result", "list"]


@dataclass(frozen=True)
class Route:
    intent: Intent | None
    reference: Reference = field(default_factory=Reference)
    kind: Literal["diagram", "agent"] = "agent"
    doubt: bool = False
    """A cancel must be confirmed first."""
    guess: bool = False
    """The rules could not tell, and a model may know better."""
    remark: Literal["help", "left_alone", "how_to_cancel", "longer_id", "not_by_chat"] = "help"
    """What to say when there is no intent."""
    more: bool = False
    """The message asked for a second thing, which is not done."""


GUESS = Route("start", guess=True)
LEFT_ALONE = Route(None, remark="left_alone")
HOW_TO_CANCEL = Route(None, remark="how_to_cancel")
