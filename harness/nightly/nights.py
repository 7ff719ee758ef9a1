"""One target's folder of nightly journals."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from harness.base.errors import UsageError
from harness.journal.reading import Conversation, Journal, read_journal
from harness.results.run import CHECKED, outcomes

STEM = "night"
_CLOCK_SLACK = timedelta(minutes=5)


@dataclass
class Past:
    """What tonight is compared with."""

    last_night: Journal | None = None
    # The last that ran to its end.
    last_whole: Journal | None = None
    # Each probe's attempts on the last night that measured it.
    measured: dict[str, list[Conversation]] = field(default_factory=dict)
    sources: set[Path] = field(default_factory=set)


class Nights:
    def __init__(self, folder: Path, target: str) -> None:
        self.folder = folder
        self.readable: list[Path] = []
        self.unreadable: dict[Path, str] = {}
        self._target = target

    def newest_first(self) -> Iterator[Journal]:
        """One spoilt journal must not stop every later night, so it is noted and passed over."""
        self.readable = []
        for path in sorted(self.folder.glob(f"{STEM}-*.jsonl"), reverse=True):
            try:
                journal = read_journal(path)
                if journal.started > datetime.now(UTC) + _CLOCK_SLACK:
                    raise UsageError(f"{path}: is dated in the future, and would hide every night until then.")
            except UsageError as error:
                self.unreadable[path] = str(error)
                continue
            if journal.run.target == self._target and journal.run.kind == "probes":
                self.readable.append(path)
                yield journal

    def past(self, probes: Collection[str], *, without: Collection[str]) -> Past:
        past = Past()
        for journal in self.newest_first():
            if journal.path.name in without:
                continue
            past.last_night = past.last_night or journal
            past.last_whole = past.last_whole or (journal if is_whole(journal) else None)
            for outcome in outcomes(journal):
                if outcome.state in CHECKED and outcome.id in probes and outcome.id not in past.measured:
                    past.measured[outcome.id] = outcome.attempts
                    past.sources.add(journal.path)
            if past.last_whole and len(past.measured) == len(probes):
                break
        return past

    def prune(self, days: int, probes: Collection[str]) -> list[Path]:
        """Deletes older nights, except one that holds a probe's last measurement."""
        needed = self.past(probes, without=()).sources
        cutoff = datetime.now(UTC) - timedelta(days=days)
        old = [night.path for night in self.newest_first() if night.started < cutoff and night.path not in needed]
        for path in old:
            path.unlink()
        return old


def is_whole(journal: Journal) -> bool:
    return journal.end is not None and journal.end.is_whole
