"""Many journals in one view: the latest result of each probe in full, and a digest of every run."""

from dataclasses import dataclass, field
from datetime import datetime
from operator import attrgetter
from typing import Any, NamedTuple

from harness.journal.reading import Journal
from harness.journal.records import Evidence, ProbeEntry
from harness.reports.wording import conditions
from harness.results.run import STATES, Notice, Outcome, State, Verdict, notices, outcomes, verdict
from harness.results.tally import percentile

_STORY_CHARACTERS = 3000


class Trouble(NamedTuple):
    """What stays of a probe that did not pass, once a later run has replaced it."""

    description: str
    story: str


@dataclass(slots=True, eq=False)
class Run:
    order: tuple[datetime, str, int]
    name: str
    target: str
    evidence: Evidence
    conditions: list[str]
    about: dict[str, Any]
    states: dict[str, State]
    troubles: dict[str, Trouble]
    notices: list[Notice]
    verdict: Verdict
    # The median and the 95th percentile, if any turn was answered.
    latency_ms: tuple[float, ...]

    @property
    def number(self) -> int:
        return self.order[2]

    @property
    def when(self) -> str:
        return f"{self.order[0]:%Y-%m-%d %H:%M} UTC"


class Result(NamedTuple):
    run: Run
    outcome: Outcome
    entry: ProbeEntry


@dataclass(slots=True)
class Series:
    """The runs on one target with one kind of evidence. A scripted pass never replaces a live failure."""

    target: str
    evidence: Evidence
    runs: list[Run] = field(default_factory=list)
    results: dict[str, Result] = field(default_factory=dict)
    # For each probe file, the last run that read it and the ids that it then held.
    files: dict[str, tuple[Run, set[str]]] = field(default_factory=dict)

    def current(self) -> list[Result]:
        """Without the probes that have since been taken out of their file."""
        return [result for probe, result in self.results.items() if probe in self.files[result.entry.file][1]]


class History:
    """Takes journals in any order, and lets go of each conversation that a later run replaces."""

    def __init__(self) -> None:
        self._series: dict[tuple[str, Evidence], Series] = {}
        self._count = 0

    def add(self, journal: Journal) -> None:
        head, found = journal.run, outcomes(journal)
        self._count += 1
        run = _digest(journal, found, self._count)
        series = self._series.setdefault((run.target, run.evidence), Series(run.target, run.evidence))
        series.runs.append(run)
        entries = {entry.id: entry for entry in head.probes}
        for outcome in found:
            entry = entries.setdefault(outcome.id, ProbeEntry(outcome.id, [], ""))
            if outcome.id not in series.results or series.results[outcome.id].run.order < run.order:
                series.results[outcome.id] = Result(run, outcome, entry)
        for entry in entries.values():
            if entry.file not in series.files or series.files[entry.file][0].order < run.order:
                series.files[entry.file] = (run, set())
            last, ids = series.files[entry.file]
            if last is run:
                ids.add(entry.id)

    def overview(self) -> "Overview":
        series = sorted(self._series.values(), key=lambda one: (one.evidence != "live", one.target, one.evidence))
        for one in series:
            one.runs.sort(key=attrgetter("order"))
        results = [result for one in series for result in one.current()]
        results.sort(key=lambda result: STATES.index(result.outcome.state))
        current = {result.run for result in results} | {one.runs[-1] for one in series}
        runs = sorted((run for one in series for run in one.runs), key=attrgetter("order"), reverse=True)
        noticed = [notice for run in current for notice in run.notices]
        overall = verdict((result.outcome.state for result in results), noticed)
        return Overview(series, runs, [run for run in runs if run in current], results, overall)


class Overview(NamedTuple):
    series: list[Series]
    # Newest first.
    runs: list[Run]
    # The runs that `results` come from, and the last of each series.
    current: list[Run]
    # Worst first.
    results: list[Result]
    verdict: Verdict

    @property
    def evidence(self) -> str:
        levels = {one.evidence for one in self.series}
        return levels.pop() if len(levels) == 1 else "mixed"

    @property
    def targets(self) -> str:
        mixed = self.evidence == "mixed"
        return ", ".join(f"{one.target} ({one.evidence})" if mixed else one.target for one in self.series)


def _digest(journal: Journal, found: list[Outcome], number: int) -> Run:
    head, noticed = journal.run, notices(journal)
    states = {outcome.id: outcome.state for outcome in found}
    latencies = sorted(ms for outcome in found for ms in outcome.latencies_ms)
    return Run(
        # A rescored journal keeps the time of the run that it judges again.
        order=(journal.started, head.rescored, number),
        name=journal.path.name,
        target=head.target,
        evidence=head.evidence,
        conditions=conditions(head),
        about=head.about,
        states=states,
        troubles={
            outcome.id: Trouble(outcome.description, _ending(outcome.story))
            for outcome in found
            if outcome.state != "pass"
        },
        notices=noticed,
        verdict=verdict(states.values(), noticed),
        latency_ms=tuple(percentile(latencies, percent) for percent in (50, 95) if latencies),
    )


def _ending(story: str) -> str:
    """A probe stops where it fails, so the end is the part to keep."""
    return story if len(story) <= _STORY_CHARACTERS else f"…{story[-_STORY_CHARACTERS:]}"
