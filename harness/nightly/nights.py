"""One target's folder of nightly journals."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from harness.base.errors import UsageError
from harness.journal.reading import Journal
from harness.results.builds import Build, build_of
from harness.results.history import in_order
from harness.results.outcome import CHECKED, Outcome
from harness.results.run import RunResult, read_run
from harness.results.standing import FAILED_ATTEMPTS, PASSING_RUNS, Standing, standing_after

STEM = "night"
_CLOCK_SLACK = timedelta(minutes=5)
# Enough to hold the last two recoveries of a probe that has not settled.
_MEASUREMENTS = 2 * (PASSING_RUNS + FAILED_ATTEMPTS)


class Measurement(NamedTuple):
    outcome: Outcome
    hash: str
    build: Build
    path: Path
    is_announced: bool


@dataclass
class Past:
    """What tonight is compared with."""

    last_night: RunResult | None = None
    # The last that ran to its end.
    last_whole: RunResult | None = None
    # Each probe on the last nights that measured it, newest first.
    measurements: dict[str, list[Measurement]] = field(default_factory=dict)

    def last(self, probe: str) -> Measurement | None:
        return next((one for one in self.measurements.get(probe, ()) if one.is_announced), None)

    def announced(self, probe: str) -> Standing | None:
        """As the owner knows it."""
        return _standing(one for one in reversed(self.measurements.get(probe, ())) if one.is_announced)

    def standing(self, probe: str) -> Standing | None:
        return _standing(reversed(self.measurements.get(probe, ())))

    def sources(self) -> set[Path]:
        """The nights without which the next one would be read differently."""
        found = set()
        for probe, measurements in self.measurements.items():
            standing = self.standing(probe)
            found |= {one.path for one in measurements[: 1 if standing and standing.is_settled else None]}
        return found


def _standing(measurements: Iterable[Measurement]) -> Standing | None:
    standing = None
    for one in measurements:
        standing = standing_after(standing, one.outcome, one.hash, one.build)
    return standing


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

    def past(self, probes: Collection[str], unannounced: Sequence[str] = ()) -> Past:
        """`unannounced` names the nights that the owner has not heard of. Its last is tonight, which is left out."""
        past = Past(measurements={probe: [] for probe in probes})
        for run in self.read(night for night in reversed(self.journals()) if night.path.name not in unannounced[-1:]):
            if is_announced := run.journal.path.name not in unannounced:
                past.last_night = past.last_night or run
                past.last_whole = past.last_whole or (run if run.is_whole else None)
            hashes, build = run.hashes(), build_of(run.header)
            for outcome in run.outcomes():
                found = past.measurements.get(outcome.id)
                if outcome.state in CHECKED and found is not None and len(found) < _MEASUREMENTS:
                    found.append(
                        Measurement(outcome, hashes.get(outcome.id, ""), build, run.journal.path, is_announced)
                    )
            if past.last_whole and all(len(found) == _MEASUREMENTS for found in past.measurements.values()):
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
        """Deletes older nights, except those that hold a probe's last measurement or show it to be flaky.

        The newest `days` nights always stay, so that one night with a wrong clock cannot empty the folder.
        """
        needed = self.past(probes).sources()
        now = datetime.now(UTC)
        old = [
            night.path
            for night in self.journals()[:-days]
            if (now - night.started).days >= days and night.path not in needed
        ]
        for path in old:
            path.unlink()
        return old
