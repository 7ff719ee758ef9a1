"""Which probes a run sends and in what order, and the header that says so."""

import os
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

from msgspec import UNSET

from harness import __version__
from harness.base.text import fold, unknown
from harness.journal.conversations import Conversation
from harness.journal.records import FORMAT, ProbeEntry, RunRecord
from harness.probe.definition import Probe, expected_counts
from harness.results.builds import build_of, differs
from harness.results.outcome import FAILING
from harness.results.run import RunResult
from harness.target.stack import Stack


def select(
    probes: Sequence[Probe],
    ids: Sequence[str],
    patterns: Sequence[str],
    tags: Sequence[str],
    skip_tags: Sequence[str],
) -> list[Probe]:
    """Ids and patterns add up; tags narrow that down."""
    globs = [fold(pattern if set(pattern) & set("*?[") else f"*{pattern}*") for pattern in patterns]
    named = set(ids)

    def is_wanted(probe: Probe) -> bool:
        matched = any(fnmatchcase(fold(text), glob) for glob in globs for text in (probe.id, probe.title))
        if (named or globs) and not (probe.id in named or matched):
            return False
        return (not tags or not set(tags).isdisjoint(probe.tags)) and set(skip_tags).isdisjoint(probe.tags)

    return [probe for probe in probes if is_wanted(probe)]


def misspelt(probes: Sequence[Probe], ids: Sequence[str], tags: Sequence[str]) -> str:
    """An id or a tag that no probe has, or an empty text."""
    known_ids = dict.fromkeys(probe.id for probe in probes)
    known_tags = dict.fromkeys(tag for probe in probes for tag in probe.tags)
    problems = [unknown("probe", name, known_ids) for name in ids if name not in known_ids]
    problems += [unknown("tag", name, known_tags) for name in tags if name not in known_tags]
    return " ".join(problems)


def for_rerun(probes: Sequence[Probe], earlier: RunResult, ids: Sequence[str]) -> tuple[list[Probe], list[Probe]]:
    """The probes to send again, and those held back because a second sending could write twice."""
    outcomes = {outcome.id: outcome for outcome in earlier.outcomes()}
    unreached = [name for name, outcome in outcomes.items() if not outcome.attempts]
    # Format 1 has no `begin`, so with no reset either, a turn in flight when the run was killed has left no trace.
    in_flight = unreached[:1] if earlier.end is None and earlier.header.no_reset else []
    again: list[Probe] = []
    held: list[Probe] = []
    for probe in probes:
        outcome = outcomes.get(probe.id)
        if outcome and outcome.passes < outcome.planned and not outcome.is_excused:
            unknown = [attempt.conversation for attempt in outcome.attempts if attempt.verdict.outcome_unknown]
            risky = (unknown or probe.id in in_flight) and may_have_written(probe, unknown)
            (held if risky and probe.id not in ids else again).append(probe)
    return again, held


def failures_to_follow(earlier: RunResult, rerun: RunRecord) -> dict[str, Literal["fail", "known"]]:
    """The probes that failed on the rerun's build and as they stand now. A pass does not make up for that."""
    if differs(build_of(earlier.header), build_of(rerun)):
        return {}
    unedited = {(old.id, old.hash) for old in earlier.header.probes} & {(new.id, new.hash) for new in rerun.probes}
    failures = dict(earlier.header.failed_before)
    for outcome in earlier.outcomes():
        if outcome.state in (*FAILING, "known"):
            failures[outcome.id] = "known" if outcome.state == "known" else "fail"
    return {probe: failures[probe] for probe, _ in sorted(unedited) if probe in failures}


def entries(files: Mapping[Path, Sequence[Probe]]) -> list[ProbeEntry]:
    return [entry(probe, path.name) for path, probes in files.items() for probe in probes]


def entry(probe: Probe, file: str) -> ProbeEntry:
    return ProbeEntry(
        probe.id, probe.criteria, probe.definition_hash(), probe.script_hash(), probe.title, probe.tags, file
    )


def header(stack: Stack, probes: list[ProbeEntry], **details: Any) -> RunRecord:
    """Its `about` is read when the run is opened."""
    return RunRecord(
        FORMAT,
        stack.target.name,
        stack.file.evidence,
        datetime.now(UTC).isoformat(timespec="milliseconds"),
        {},
        probes,
        id=os.urandom(8).hex(),
        version=__version__,
        shape=stack.shape,
        timezone=stack.file.timezone,
        settle=stack.file.longest_settle,
        poll=stack.file.poll,
        **details,
    )


def may_have_written(probe: Probe, attempts: list[Conversation]) -> bool:
    """False only for a probe that says, of every turn, that it writes nothing, and was seen to write nothing."""
    was_held = any(not attempt.steps for attempt in attempts)
    if was_held or probe.acts or probe.cleanup or any(step.changes for one in attempts for step in one.steps):
        return True
    expectations = [turn.stores for turn in probe.main_turns]
    return any(
        stores is UNSET or any(wanted == "any" or any(expected_counts(wanted)) for wanted in stores.values())
        for stores in expectations
    )
