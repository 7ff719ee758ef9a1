"""One target's folder of nightly journals."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from harness.base.errors import UsageError
from harness.journal.reading import Journal
from harness.results.history import in_order
from harness.results.outcome import CHECKED, Outcome
from harness.results.run import RunResult, read_run

STEM = "night"
_CLOCK_SLACK = timedelta(minutes=5)


@dataclass
class Past:
    """What tonight is compared with."""

    last_night: RunResult | None = None
    # The last that ran to its end.
    last_whole: RunResult | None = None
    # Each probe on the last night that measured it.
    measured: dict[str, Outcome] = field(default_factory=dict)
    sources: set[Path] = field(default_factory=set)


class Nights:
    """One spoilt journal must not stop every later night, so it is noted and passed over."""

    def __init__(self, folder: Path, target: str) -> None:
        self.folder = folder
        self.unreadable: dict[Path, str] = {}
        self._target = target

    def journals(self) -> list[Journal]:
        """Oldest first."""
        found = []
        for path in set(self.folder.glob(f"{STEM}-*.jsonl")) - self.unreadable.keys():
            try:
                journal = Journal(path)
                if journal.started > datetime.now(UTC) + _CLOCK_SLACK:
                    raise UsageError(f"{path}: is dated in the future, and would hide every night until then.")
                found += [journal] * ((journal.target, journal.kind) == (self._target, "probes"))
            except UsageError as error:
                self.unreadable[path] = str(error)
        return in_order(found)

    def read(self, journals: Iterable[Journal]) -> Iterator[RunResult]:
        for journal in journals:
            try:
                yield read_run(journal)
            except UsageError as error:
                self.unreadable[journal.path] = str(error)

    def past(self, probes: Collection[str], *, without: Collection[str]) -> Past:
        past = Past()
        for run in self.read(night for night in reversed(self.journals()) if night.path.name not in without):
            past.last_night = past.last_night or run
            past.last_whole = past.last_whole or (run if run.is_whole else None)
            for outcome in run.outcomes():
                if outcome.state in CHECKED and outcome.id in probes and outcome.id not in past.measured:
                    past.measured[outcome.id] = outcome
                    past.sources.add(run.journal.path)
            if past.last_whole and len(past.measured) == len(probes):
                break
        return past

    def unfinished(self) -> Iterator[Journal]:
        """The nights that were killed or interrupted, back to one that has cleaned up after them or did harm."""
        for run in self.read(reversed(self.journals())):
            if run.is_whole or (run.end and run.end.harm):
                return
            if not run.is_closed:
                yield run.journal

    def prune(self, days: int, probes: Collection[str]) -> list[Path]:
        """Deletes older nights, except one that holds a probe's last measurement.

        The newest `days` nights always stay, so that one night with a wrong clock cannot empty the folder.
        """
        needed = self.past(probes, without=()).sources
        now = datetime.now(UTC)
        old = [
            night.path
            for night in self.journals()[:-days]
            if (now - night.started).days >= days and night.path not in needed
        ]
        for path in old:
            path.unlink()
        return old
