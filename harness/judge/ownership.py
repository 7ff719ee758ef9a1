"""Whose a row is. Only the nonce and the time decide; nothing is guessed from a row's other words."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from harness.base.text import as_json, fold
from harness.journal.records import Row
from harness.probe.placeholders import NONCE_LENGTH

_LONG_WORD = re.compile(rf"[^\W\d_]{{{NONCE_LENGTH},}}")


@dataclass(slots=True, eq=False)
class Author:
    """What is remembered of an attempt, for the rows that outlive it."""

    probe: str
    nonce: str
    may_act: bool = False
    replied_at: float = 0
    # When it last asked for a row of its own to be taken away.
    cleaned_at: float | None = None
    # The stores of which it expected "any".
    unbounded: tuple[str, ...] = ()
    # Each store in which it expected a message, and what tells a repeat of that message.
    repeats: tuple[tuple[str, Callable[[Row], bool]], ...] = ()


# "unproven": it has no nonce, and appeared during a turn of the running probe.
Whose = Author | Literal["unproven", "owner"]
# A store and a key.
Place = tuple[str, str]


class Ownership:
    def __init__(self) -> None:
        self.authors: dict[str, Author] = {}
        # The rows that stand and hold the nonce that they were added with.
        self.claims: dict[Place, Author] = {}
        # The running probe's unproven rows. When it ends they are the owner's.
        self.unproven: set[Place] = set()

    def whose(self, store: str, row: Row, *, during_turn: bool) -> Whose:
        if row.before is None:
            return self.author_in(row.after) or ("unproven" if during_turn else "owner")
        place = store, row.key
        return self.claims.get(place) or ("unproven" if place in self.unproven else "owner")

    def author_in(self, value: Any) -> Author | None:
        """The latest attempt whose nonce stands in the value, also inside a longer word."""
        pieces = {
            word[start : start + NONCE_LENGTH]
            for word in _LONG_WORD.findall(fold(as_json(value)))
            for start in range(len(word) - NONCE_LENGTH + 1)
        }
        found = [self.authors[nonce] for nonce in sorted(pieces) if nonce in self.authors]
        return max(found, key=lambda author: author.replied_at, default=None)

    def note(self, store: str, row: Row, whose: Whose) -> None:
        """A row that has lost its nonce is no longer provably anybody's: its key may have gone to a new one."""
        place = store, row.key
        self.claims.pop(place, None)
        self.unproven.discard(place)
        if row.after is None or whose == "owner":
            return
        if isinstance(whose, Author) and holds_nonce(row.after, whose.nonce):
            self.claims[place] = whose
        elif not row.aside and not row.probe:
            self.unproven.add(place)


def holds_nonce(value: Any, nonce: str) -> bool:
    return bool(nonce) and nonce in fold(as_json(value))
