"""Folds many journals, oldest first, into the result that counts for each probe. Reports and the ledger share it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from harness.journal.reading import Journal
from harness.journal.records import ProbeEntry, RunRecord
from harness.results.builds import Build, build_of, differs
from harness.results.notices import Headline, Notice, conditions, headline, notices
from harness.results.outcome import CHECKED, FAILING, Outcome, State, percentile
from harness.results.run import RunResult
from harness.results.standing import Standing, standing_after


@dataclass(slots=True, eq=False)
class Digest:
    """What is kept of a run."""

    journal: Journal
    conditions: list[str]
    about: dict[str, Any]
    # With the last known value of each part that this run could not read.
    build: Build
    states: dict[str, State]
    not_passed: dict[str, Outcome]
    notices: list[Notice]
    headline: Headline
    # The median and the 95th percentile, if any turn was answered.
    latency_ms: tuple[float, ...]

    @property
    def when(self) -> str:
        return f"{self.journal.started:%Y-%m-%d %H:%M} UTC"


class Latest(NamedTuple):
    run: Digest
    outcome: Outcome
    entry: ProbeEntry


@dataclass(slots=True)
class History:
    """The runs of one kind of evidence. A scripted pass never replaces a live failure."""

    # For the ledger, which excuses no failed attempt.
    strict: bool = False
    runs: list[Digest] = field(default_factory=list)
    latest: dict[str, Latest] = field(default_factory=dict)
    build: Build = field(default_factory=dict)
    standings: dict[str, Standing] = field(default_factory=dict)
    # For each probe, the run that last measured it and its standing before that.
    _before: dict[str, tuple[str, Standing | None]] = field(default_factory=dict)
    # For each probe file, the ids that it held when a run last read it.
    _files: dict[str, set[str]] = field(default_factory=dict)
    # Runs that are not a rerun of anything unseen.
    _traced: set[str] = field(default_factory=set)

    def add(self, run: RunResult) -> None:
        header, outcomes = run.header, run.outcomes(strict=self.strict)
        entries = {outcome.id: ProbeEntry(outcome.id, [], "") for outcome in outcomes}
        entries |= {entry.id: entry for entry in header.probes}
        self._see_build(header)
        # A rerun of format 1 does not say what had failed, so without its source every pass is in doubt.
        is_traced = not header.rerun_of or header.format > 1 or header.rerun_of.get("id") in self._traced
        if is_traced:
            self._traced |= {header.id, header.rescore_of.get("id", header.id)}
        for outcome in outcomes if header.rerun_of else ():
            if failure := self._failure(entries[outcome.id]) or (not is_traced and "fail"):
                outcome.follow_failure(failure)
        self.runs.append(digest := _digest(run, outcomes, self.build))

        for outcome in outcomes:
            entry, old = entries[outcome.id], self.latest.get(outcome.id)
            # A run that sent or measured nothing says nothing about the assistant, so it clears no failure.
            is_silent = outcome.state == "skipped" or (outcome.state not in CHECKED and self._failure(entry))
            if not (old and old.entry.hash == entry.hash and is_silent):
                self.latest[outcome.id] = Latest(digest, outcome, entry)
            if outcome.state in CHECKED:
                self._stand(outcome, entry, header.rescore_of.get("id") or header.id or header.started)
        self._files |= {entry.file: set() for entry in entries.values()}
        for entry in entries.values():
            self._files[entry.file].add(entry.id)

    def current(self) -> list[Latest]:
        """Without the probes that have since been taken out of their file."""
        return [latest for probe, latest in self.latest.items() if probe in self._files[latest.entry.file]]

    def _stand(self, outcome: Outcome, entry: ProbeEntry, source: str) -> None:
        """A rescored run takes the place of its source: it is no second measurement."""
        if entry.id not in self._before or self._before[entry.id][0] != source:
            self._before[entry.id] = source, self.standings.get(entry.id)
        self.standings[entry.id] = standing_after(self._before[entry.id][1], outcome, entry.hash, self.build)

    def _failure(self, entry: ProbeEntry) -> State | None:
        """How the probe last failed, if that was on today's build and it has not been edited since."""
        old = self.latest.get(entry.id)
        if old is None or old.entry.hash != entry.hash or differs(old.run.build, self.build):
            return None
        return old.outcome.state if old.outcome.state in (*FAILING, "known") else None

    def _see_build(self, header: RunRecord) -> None:
        parts = build_of(header)
        # A part that earlier runs could not read is taken as first seen, so that its next change outdates them.
        for part in parts.keys() - self.build.keys():
            for run in self.runs:
                run.build[part] = parts[part]
        self.build = self.build | parts


def in_order(journals: Iterable[Journal]) -> list[Journal]:
    """Oldest first. Of two copies of a journal, as `run-probes > FILE` leaves, the longer is kept."""
    by_size = sorted(journals, key=lambda journal: (journal.path.stat().st_size, journal.path))
    runs = {(one.started, one.written, one.id or str(one.path), one.target, one.evidence): one for one in by_size}
    return [runs[key] for key in sorted(runs)]


def _digest(run: RunResult, outcomes: list[Outcome], build: Build) -> Digest:
    states, noticed, latencies = {outcome.id: outcome.state for outcome in outcomes}, notices(run), run.latencies_ms()
    return Digest(
        run.journal,
        conditions(run.header),
        run.header.about,
        build,
        states,
        {outcome.id: outcome for outcome in outcomes if outcome.state != "pass"},
        noticed,
        headline(states.values(), noticed),
        tuple(percentile(latencies, percent) for percent in (50, 95) if latencies),
    )
