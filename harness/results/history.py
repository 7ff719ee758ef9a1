"""Folds many journals, oldest first, into the result that counts for each probe. Reports and the ledger share it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from harness.base.shelves import Shelf
from harness.journal.reading import Journal
from harness.journal.records import ProbeEntry, RunRecord
from harness.results.builds import Build, build_of, differs
from harness.results.notices import conditions, headline, notices
from harness.results.outcome import CHECKED, FAILING, Outcome, State, percentile
from harness.results.run import RunResult
from harness.results.standing import standing_after


class Digest:
    """What is kept of a run."""

    def __init__(self, run: RunResult, outcomes: Shelf[Outcome], build: Build) -> None:
        self.journal = run.journal
        # A rescored run has the source of the run that it was made from.
        self.source = run.header.rescore_of.get("id") or run.header.id or run.header.started
        self.conditions = conditions(run.header)
        self.about = run.header.about
        # With the last known value of each part that this run could not read.
        self.build = build
        self.entries = run.entries
        self.outcomes = outcomes
        self.notices = notices(run)
        self.headline = headline((outcome.state for outcome in outcomes.values()), self.notices)
        latencies = run.latencies_ms()
        # The median and the 95th percentile, if any turn was answered.
        self.latency_ms = tuple(percentile(latencies, percent) for percent in (50, 95) if latencies)

    @cached_property
    def states(self) -> Shelf[State]:
        return Shelf(str, ((one.id, one.state) for one in self.outcomes.values()))  # type: ignore[arg-type]

    @cached_property
    def not_passed(self) -> Shelf[Outcome]:
        return Shelf(Outcome, ((one.id, one) for one in self.outcomes.values() if one.state != "pass"))

    def lists(self, entry: ProbeEntry) -> bool:
        is_known = entry.id in self.entries or entry.id in self.outcomes
        return is_known and _entry(self.entries, entry.id).file == entry.file

    @cached_property
    def when(self) -> str:
        return f"{self.journal.started:%Y-%m-%d %H:%M} UTC"


class Latest(NamedTuple):
    run: Digest
    outcome: Outcome
    entry: ProbeEntry


class Flakiness(NamedTuple):
    """Over the runs that measured today's definition of a probe on its latest build."""

    passes: int
    runs: int
    # A `--rerun` may be all that is left of it.
    last_failure: Latest | None

    @property
    def rate(self) -> str:
        return f"passed {self.passes} of {self.runs} runs"


@dataclass
class History:
    """The runs of one kind of evidence. A scripted pass never replaces a live failure."""

    # For the ledger, which excuses no failed attempt.
    strict: bool = False
    runs: list[Digest] = field(default_factory=list)
    latest: Shelf[Latest] = field(default_factory=lambda: Shelf(Latest))
    build: Build = field(default_factory=dict)
    # For each probe file, the run that last read it.
    _files: dict[str, Digest] = field(default_factory=dict)
    # Runs that are not a rerun of anything unseen.
    _traced: set[str] = field(default_factory=set)

    def add(self, run: RunResult) -> None:
        header, outcomes = run.header, run.by_probe(strict=self.strict)
        self._see_build(header)
        # A rerun of format 1 does not say what had failed, so without its source every pass is in doubt.
        is_traced = not header.rerun_of or header.format > 1 or header.rerun_of.get("id") in self._traced
        if is_traced:
            self._traced |= {header.id, header.rescore_of.get("id", header.id)}
        if header.rerun_of:
            outcomes = Shelf(Outcome, ((one.id, self._as_rerun(one, run, is_traced)) for one in outcomes.values()))
        self.runs.append(digest := Digest(run, outcomes, self.build))
        self._files |= {entry.file: digest for entry in header.probes}

        for outcome in outcomes.values():
            entry = _entry(run.entries, outcome.id)
            self._files[entry.file] = digest
            # A run that sent or measured nothing says nothing about the assistant, so it clears no failure.
            is_silent = outcome.state == "skipped" or (outcome.state not in CHECKED and self._failure(entry))
            if not (is_silent and (old := self.latest.get(outcome.id)) and old.entry.hash == entry.hash):
                self.latest[outcome.id] = Latest(digest, outcome, entry)

    def current(self) -> Iterator[Latest]:
        """Without the probes that have since been taken out of their file."""
        for latest in self.latest.values():
            if (reader := self._files[latest.entry.file]) is latest.run or reader.lists(latest.entry):
                yield latest

    @cached_property
    def troubles(self) -> Shelf[int]:
        """In how many runs each probe did not pass. Ask only after the last run was added, and so for `flaky`."""
        found = Shelf(int)
        for probe in (probe for run in self.runs for probe in run.not_passed):
            found[probe] = found.get(probe, 0) + 1
        return found

    @cached_property
    def flaky(self) -> Shelf[Flakiness]:
        """Judged over several runs. A single run's outcomes say it themselves."""
        suspects = self.troubles if len(self.runs) > 1 else ()
        return Shelf(Flakiness, ((probe, found) for probe in suspects if (found := self._flakiness(probe))))

    def _as_rerun(self, outcome: Outcome, run: RunResult, is_traced: bool) -> Outcome:
        failure = self._failure(_entry(run.entries, outcome.id)) or (None if is_traced else "fail")
        return outcome.after_failure(failure) if failure else outcome

    def _flakiness(self, probe: str) -> Flakiness | None:
        measured: list[Latest] = []
        for run in self.runs:
            if (outcome := run.outcomes.get(probe)) and outcome.state in CHECKED:
                # A rescored run takes the place of its source: it is no second measurement.
                if measured and measured[-1].run.source == run.source:
                    measured.pop()
                measured.append(Latest(run, outcome, _entry(run.entries, probe)))
        standing = None
        for one in measured:
            standing = standing_after(standing, one.outcome, one.entry.hash, one.run.build)
        if standing is None or standing.state != "flaky":
            return None
        alike = [one for one in measured if one.entry.hash == standing.hash]
        alike = [one for one in alike if not differs(one.run.build, standing.build)]
        last_failure = next((one for one in reversed(alike) if one.outcome.failures), None)
        return Flakiness(sum(one.outcome.state == "pass" for one in alike), len(alike), last_failure)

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


def _entry(entries: Shelf[ProbeEntry], probe: str) -> ProbeEntry:
    """A probe that was sent may be missing from the header."""
    return entries.get(probe) or ProbeEntry(probe, [], "")
