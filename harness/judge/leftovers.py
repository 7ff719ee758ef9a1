"""How the stores differ from before a run, as far as its probes may be the cause."""

from collections import Counter
from typing import Any

from harness.journal.changes import same
from harness.journal.records import Leftover, Row
from harness.judge.ownership import Ownership, Place


class Leftovers:
    def __init__(self) -> None:
        # In each counted store: the net change while probes ran, and since.
        self.net: Counter[str] = Counter()
        self._appeared: dict[Place, Leftover] = {}
        self._altered: dict[Place, Leftover] = {}
        self._originals: dict[Place, Any] = {}

    def note(self, store: str, row: Row, probe: str, *, is_news: bool) -> None:
        """`probe` is the one during which the row moved, or an empty text between probes."""
        place = store, row.key
        if place in self._appeared:
            if row.after is None:
                del self._appeared[place]
        elif place in self._originals or (is_news and row.foreign):
            if same(self._originals.setdefault(place, row.before), row.after):
                del self._originals[place], self._altered[place]
            elif is_news:
                self._altered[place] = Leftover(
                    store, "removed" if row.after is None else "changed", row.key, probe=probe
                )
        elif is_news and row.after is not None:
            self._appeared[place] = Leftover(store, "added", row.key, probe=probe)

    def left_behind(self, ownership: Ownership) -> list[Leftover]:
        claimed = (Leftover(store, "added", key, probe=by.probe) for (store, key), by in ownership.claims.items())
        fallen = (Leftover(store, "net", net=net) for store, net in self.net.items() if net < 0)
        return [*claimed, *self._altered.values(), *fallen]

    def appeared(self) -> list[Leftover]:
        risen = (Leftover(store, "net", net=net) for store, net in self.net.items() if net > 0)
        return [*self._appeared.values(), *risen]
