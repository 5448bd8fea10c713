"""Entries that were given to a call with other arguments, and how to tell that one belongs to a later call."""

import re
from collections import defaultdict
from typing import NamedTuple

Piece = tuple[int, str]


class Borrowed(NamedTuple):
    field: str
    by: str
    """The arguments of the call that took it."""
    pieces: set[Piece]
    agreed: set[Piece]


class Borrowings:
    """A call has the better claim to an entry if it agrees with it wherever the borrower does, and somewhere else too.

    So Alice's call is known as the owner of her entry, even if every call passes a new timestamp.
    """

    def __init__(self) -> None:
        self.by_field: dict[str, Borrowed] = {}
        self._disputed: defaultdict[tuple[str, Piece], list[Borrowed]] = defaultdict(list)

    def add(self, field: str, operation: str, recorded: str, by: str) -> None:
        pieces = _pieces(recorded)
        borrowed = self.by_field[field] = Borrowed(field, by, pieces, pieces & _pieces(by))
        for piece in pieces - borrowed.agreed:
            self._disputed[operation, piece].append(borrowed)

    def owned_by(self, operation: str, given: str) -> Borrowed | None:
        pieces = _pieces(given) if self._disputed else set()
        rivals = (borrowed for piece in sorted(pieces) for borrowed in self._disputed.get((operation, piece), ()))
        return next((borrowed for borrowed in rivals if borrowed.agreed <= pieces), None)


def _pieces(arguments: str) -> set[Piece]:
    return set(enumerate(re.split(r"[ ,]", arguments)))
