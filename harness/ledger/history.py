"""Folds journals, oldest first, into the one result that counts for each probe."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from harness.journal.reading import Conversation, Journal
from harness.journal.records import Evidence, ProbeEntry, RunRecord
from harness.results.tally import worst

Build = dict[tuple[str, ...], Any]

FAILURES = ("check-failed", "flaky")
_FINDINGS = {
    "pass": ("pass", "passed"),
    "fail": ("check-failed", "failed"),
    "unchecked": ("unchecked", "has no checks"),
    "skipped": ("not-run", "was skipped without --allow-acts"),
    "blocked": ("precondition", "was not sent, because a precondition did not hold"),
    "error": ("error", "could not be measured"),
    "contaminated": ("contaminated", "was reached by another probe's state"),
}


@dataclass(frozen=True, slots=True)
class Origin:
    """What is kept of a journal."""

    path: Path
    id: str
    target: str
    started: datetime
    about: dict[str, Any]
    # With the last known value of each part that this run could not read.
    build: Build


@dataclass(frozen=True, slots=True)
class Result:
    entry: ProbeEntry
    origin: Origin
    # "pass", or a verdict's reason.
    finding: str
    # Quotes no reply and no row, since verdicts are shared more widely than journals.
    detail: str
    status: str = ""
    attempt: int = 0
    read_back: bool = False


@dataclass(slots=True)
class History:
    """The runs of one kind of evidence."""

    results: dict[str, Result] = field(default_factory=dict)
    build: Build = field(default_factory=dict)
    # Runs that are not a rerun of anything unseen.
    _traced: set[str] = field(default_factory=set)

    def add(self, journal: Journal) -> None:
        run = journal.run
        about = {name: value for name, value in run.about.items() if name != "errors" and value not in (None, "")}
        parts = _parts(about) | {(): run.target}
        # A part that earlier runs could not read is taken as first seen, so that its next change outdates them.
        for part in parts.keys() - self.build.keys():
            for result in self.results.values():
                result.origin.build[part] = parts[part]
        self.build = self.build | parts
        origin = Origin(journal.path, run.id, run.target, journal.started, about, self.build)
        traced = not run.rerun_of or run.rerun_of.get("id") in self._traced
        if traced:
            self._traced |= {run.id, run.rescore_of.get("id", run.id)}

        attempts = journal.by_probe()
        for entry in run.probes:
            if entry.id not in attempts:
                continue
            new, old = _result(entry, origin, attempts[entry.id], run.repeat), self.results.get(entry.id)
            failed = old is not None and old.finding in FAILURES and not differs(old.origin.build, self.build)
            if new.finding == "pass" and run.rerun_of and (failed or not traced):
                unseen = "" if failed else " of a journal that is not among these"
                new = replace(new, finding="flaky", detail=f"passed only on a --rerun{unseen}")
            # A run that sent or measured nothing says nothing about the assistant, so it clears no failure.
            measured = new.finding in ("pass", *FAILURES)
            if old and old.entry.hash == entry.hash and (new.status == "skipped" or (failed and not measured)):
                continue
            self.results[entry.id] = new


def evidence_of(run: RunRecord) -> Evidence:
    """Only the sandbox has defects, whatever its target file claims."""
    return "scripted" if run.defects else run.evidence


def moment(text: str) -> datetime:
    return datetime.fromisoformat(text).astimezone(UTC)


def differs(one: Build, other: Build) -> bool:
    """A part that either side could not read is no difference."""
    return any(other.get(part, value) != value for part, value in one.items())


def _parts(about: dict[str, Any]) -> Build:
    parts: Build = {}
    for name, value in about.items():
        parts |= {(name, key): part for key, part in value.items()} if isinstance(value, dict) else {(name,): value}
    return parts


def _result(entry: ProbeEntry, origin: Origin, attempts: list[Conversation], repeat: int) -> Result:
    if not attempts:
        return Result(entry, origin, "not-run", "was not reached before the run stopped")
    deciding = worst(attempts)
    finding, detail = _FINDINGS[deciding.result.status]
    passes = sum(attempt.result.status == "pass" for attempt in attempts)
    if finding == "check-failed" and passes:
        finding, detail = "flaky", f"passed {passes} of {len(attempts)} repeats"
    elif finding == "check-failed":
        names = ", ".join(dict.fromkeys(check.name for check in deciding.checks if not check.ok))
        detail += f": {names}" * bool(names) + " (known)" * deciding.result.known
    elif finding == "pass" and passes < repeat:
        finding, detail = "not-run", f"finished only {passes} of {repeat} repeats"
    read_back = any(check.name.startswith("stores.") for check in deciding.checks)
    return Result(entry, origin, finding, detail, deciding.result.status, deciding.result.attempt, read_back)
