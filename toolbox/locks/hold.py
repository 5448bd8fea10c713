"""A slot that is kept over several calls, and what becomes of those calls if it is lost."""

import dataclasses

from workyard.schemas.errors import SlotLost
from workyard.schemas.steps import Entry, Journal, blank


@dataclasses.dataclass(frozen=True)
class Hold:
    group: str
    field: str
    entry: Entry
    calls: dict[str, Entry] = dataclasses.field(default_factory=dict)
    """The settled calls of its block so far, by their fields of the journal."""

    def lost(self) -> SlotLost:
        return SlotLost(
            f'The hold of "{self.group}" ran past its time limit, or its slot or host failed. '
            "A retry begins its block again."
        )

    def check_not_lost(self) -> None:
        if any(call.get("error", {}).get("class") == "slot_lost" for call in self.calls.values()):
            raise self.lost()

    def begin_again(self, journal: Journal) -> None:
        """An earlier attempt gave the slot back, and with it whatever its calls had set up, such as a login."""
        for field, call in self.calls.items():
            if call.get("ran") == "held":
                why = f'The hold of "{self.group}" was given back, so its block begins again. This call has run once.'
                journal.write(field, blank(call) | {"ran": "held", "started": why})
        journal.write(self.field, blank(self.entry))
