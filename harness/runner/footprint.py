"""Which rows are this run's own, and what it has left behind."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from harness.base.text import as_json, words
from harness.journal.changes import holds_nonce, same
from harness.journal.records import Changes, Leftover, StoreTraits

When = Literal["turn", "before cleanup", "between probes"]


@dataclass(slots=True)
class Speaker:
    """One attempt at a probe, as far as it helps to tell whose a change is."""

    id: str
    nonce: str
    may_act: bool
    outcome_unknown: bool = False
    said: list[str] = field(default_factory=list)


class Footprint:
    def __init__(self, stores: Mapping[str, StoreTraits]) -> None:
        self._stores = stores
        self._own: set[tuple[str, str]] = set()
        self._left: dict[tuple[str, str], Leftover] = {}
        self._originals: dict[tuple[str, str], Any] = {}
        self._net: Counter[str] = Counter()

    def owns(self, store: str, key: str) -> bool:
        return (store, key) in self._own

    def note(self, changes: Changes, speaker: Speaker, when: When, counted: Collection[str] = ()) -> None:
        """`counted` names the stores whose check held, which vouches for every row that was added to them."""
        probe = speaker.id
        for store, change in changes.items():
            traits = self._stores[store]
            ours = when != "between probes" and not traits.noisy
            if not traits.keyed and (ours or store in self._net):
                self._net[store] += change.net
            marked = {row.key for row in change.added if holds_nonce(row, speaker.nonce)}
            # Beside a row with the nonce, or after the turns, a row with none of the probe's words is the owner's.
            in_doubt = store not in counted and (marked or (when != "turn" and not speaker.outcome_unknown))
            said = _stems(" ".join(speaker.said)) if ours and in_doubt and len(marked) < len(change.added) else set()
            for row in change.added:
                place = (store, row.key)
                if row.key in marked or (ours and (not in_doubt or said & _stems(as_json(row.after)))):
                    self._own.add(place)
                    self._left[place] = Leftover(store, "added", row.key, probe=probe)
                else:
                    self._own.discard(place)
            for row in (*change.removed, *change.changed):
                place = (store, row.key)
                if not row.foreign:
                    if row.after is None:
                        self._left.pop(place, None)
                elif ours or place in self._originals:
                    if same(self._originals.setdefault(place, row.before), row.after):
                        del self._originals[place], self._left[place]
                    else:
                        self._left[place] = Leftover(
                            store, "removed" if row.after is None else "changed", row.key, probe=probe
                        )

    def left_behind(self) -> list[Leftover]:
        return [
            *self._left.values(),
            *(Leftover(store, "net", net=net) for store, net in self._net.items() if net),
        ]


def _stems(text: str) -> set[str]:
    return {word[:3] for word in words(text) if len(word) >= 3 and word.isalpha()}
