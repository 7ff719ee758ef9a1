"""What one attempt has done to the stores, and so what its cleanup has to undo."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from harness.journal.changes import counted, merged
from harness.journal.records import Changes, Row
from harness.judge.ownership import Author, Ownership, Place


class Footprint:
    def __init__(self, author: Author, ownership: Ownership, *, has_leave: bool = False) -> None:
        self.author = author
        # A person types each turn, and so asks for whatever it changes.
        self.has_leave = has_leave
        # All that still stands of its turns and its cleanup.
        self.standing: Changes = {}
        # The rows that a check asked it to add or to alter.
        self.vouched: set[Place] = set()
        # The rows that a `remove` call has taken, or will when it lands.
        self.swept: set[Place] = set()
        self._crowded: set[str] = set()
        self._written: set[str] = set()
        self._floors: Counter[str] = Counter()
        self._ownership = ownership

    def add(self, changes: Changes) -> None:
        self._crowded.update(store for store, change in changes.items() for row in change.added if row.aside)
        self._written.update(filter(self.rows_in, self.standing))
        self.standing = merged(self.standing, counted(changes))

    def vouch(self, store: str, rows: Iterable[Row]) -> None:
        for row in rows:
            self.vouched.add((store, row.key))
            if row.before is None:
                self._ownership.unproven.add((store, row.key))

    def disown_bystanders(self, changes: Changes) -> None:
        """A row with no nonce that came beside one with the nonce is the owner's, unless a check asked for it."""
        for store in {store for store, _ in self.claimed()}.intersection(changes):
            self._ownership.unproven -= {(store, row.key) for row in changes[store].added} - self.vouched

    def has_written(self, store: str) -> bool:
        return store in self._written or self.rows_in(store) > 0

    def claimed(self) -> list[Place]:
        """Its rows that stand and hold its nonce."""
        added = ((store, row.key) for store, change in self.standing.items() for row in change.added)
        return [place for place in added if self._is_claimed(place)]

    def own(self, store: str) -> dict[str, Any]:
        """By key, the rows that it may change or remove."""
        added = self.standing[store].added if store in self.standing else []
        unproven = self._ownership.unproven
        return {row.key: row.after for row in added if self._is_claimed(place := (store, row.key)) or place in unproven}

    def rows_in(self, store: str) -> int:
        """How many rows of it stand there: those with its nonce, and those that a check asked for."""
        if store not in self.standing or not self.standing[store].rows:
            return max(self.net(store), 0)
        places = {(store, key) for key in self.own(store)} - self.swept
        return sum(self._is_claimed(place) or place in self.vouched for place in places)

    def may_hold_nonce(self, store: str) -> bool:
        """A counted store does not show what its new row holds."""
        if store in self.standing and self.standing[store].rows:
            return any(place[0] == store and place not in self.swept for place in self.claimed())
        return self.rows_in(store) > 0

    def has_company(self, store: str) -> bool:
        """A new row that is not known to be its own stands there too."""
        return store in self._crowded or (
            store in self.standing and len(self.standing[store].added) > self.rows_in(store)
        )

    def is_to_undo(self, store: str) -> bool:
        return self.rows_in(store) > 0 or any((store, row.key) in self.vouched for row in self.standing[store].changed)

    def net(self, store: str) -> int:
        return self.standing[store].net if store in self.standing else 0

    def let_fall(self, store: str, net: int) -> None:
        self._floors[store] = min(self._floors[store], net)

    def fall(self, store: str) -> int:
        """How far a counted store is below its count before the probe, beyond what a check asked for."""
        return max(0, self._floors[store] - self.net(store))

    def _is_claimed(self, place: Place) -> bool:
        return self._ownership.claims.get(place) is self.author
