"""Which probes exist today, as far as the headers of journals show."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.journal.records import ProbeEntry


@dataclass(slots=True)
class Listing:
    entry: ProbeEntry
    source: Path

    @property
    def file(self) -> tuple[Path, str]:
        return self.source, self.entry.file


class Catalog:
    """Takes in headers, oldest first.

    A rehearsal may use other files than the deployment does. So it can add a probe, or show that one was
    edited, and can never take away a probe or a link that a live run listed.
    """

    def __init__(self) -> None:
        self.newest: dict[str, Listing] = {}
        self.live: dict[str, Listing] = {}

    def see(self, entries: Sequence[ProbeEntry], source: Path, *, live: bool) -> None:
        listed = {entry.id: Listing(entry, source) for entry in entries}
        for listings in (self.newest, self.live) if live else (self.newest,):
            # Only a shared probe shows that two files of one name are one file. A test module lists just what ran.
            files = {
                listings[entry.id].file
                for entry in entries
                if entry.id in listings and listings[entry.id].entry.file == entry.file
                if entry.file and not entry.file.endswith(".py")
            }
            for name in [name for name, old in listings.items() if old.file in files and name not in listed]:
                del listings[name]
            listings.update(listed)

    def listings(self) -> list[Listing]:
        others = [listing for name, listing in self.newest.items() if listing is not self.live.get(name)]
        return [*self.live.values(), *others]

    def by_criterion(self) -> dict[str, dict[str, set[str]]]:
        """Each criterion's probes, each with every definition that has a claim to be today's."""
        hashes: dict[str, set[str]] = defaultdict(set)
        probes: dict[str, dict[str, set[str]]] = defaultdict(dict)
        for entry in (listing.entry for listing in self.listings()):
            hashes[entry.id].add(entry.hash)
            for name in entry.criteria:
                probes[name][entry.id] = hashes[entry.id]
        return probes
