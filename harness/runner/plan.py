"""Which probes a run sends and in what order, and the header that says so."""

import os
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from msgspec import UNSET

from harness import __version__
from harness.base.text import fold, unknown
from harness.journal.reading import Conversation, Journal
from harness.journal.records import FORMAT, ProbeEntry, RunRecord
from harness.probe.definition import Probe
from harness.probe.validation import expects_write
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


def for_rerun(probes: Sequence[Probe], earlier: Journal, ids: Sequence[str]) -> tuple[list[Probe], list[Probe]]:
    """The probes to send again, and those held back because a second sending could write twice."""
    attempts = earlier.by_probe()
    unreached = [name for name, made in attempts.items() if not made]
    # With no reset record before it, a turn in flight when the run was killed has left no trace.
    in_flight = set(unreached[:1] if earlier.end is None and earlier.run.no_reset else [])
    again: list[Probe] = []
    held: list[Probe] = []
    for probe in probes:
        made = attempts.get(probe.id)
        if made is None or (len(made) >= earlier.run.repeat and all(c.result.status == "pass" for c in made)):
            continue
        unknown_outcome = [c for c in made if c.result.outcome_unknown]
        risky = (unknown_outcome or probe.id in in_flight) and _may_have_written(probe, unknown_outcome)
        (held if risky and probe.id not in ids else again).append(probe)
    return again, held


def entries(files: Mapping[Path, Sequence[Probe]]) -> list[ProbeEntry]:
    return [entry(probe, path.name) for path, probes in files.items() for probe in probes]


def entry(probe: Probe, file: str) -> ProbeEntry:
    return ProbeEntry(
        probe.id, probe.criteria, probe.definition_hash(), probe.script_hash(), probe.title, probe.tags, file
    )


def header(stack: Stack, probes: list[ProbeEntry], about: dict[str, Any] | None = None, **details: Any) -> RunRecord:
    return RunRecord(
        FORMAT,
        stack.target.name,
        stack.file.evidence,
        datetime.now(UTC).isoformat(timespec="milliseconds"),
        stack.about() if about is None else about,
        probes,
        id=os.urandom(8).hex(),
        version=__version__,
        shape=stack.shape,
        timezone=stack.file.timezone,
        **details,
    )


def _may_have_written(probe: Probe, attempts: list[Conversation]) -> bool:
    """False only for a probe that says, of every turn, that it writes nothing, and was seen to write nothing."""
    was_held = any(not attempt.lines for attempt in attempts)
    if was_held or probe.acts or probe.cleanup or any(line.changes for one in attempts for line in one.lines):
        return True
    expectations = [turn.stores for turn in probe.main_turns]
    return any(
        stores is UNSET or any(wanted == "any" or expects_write(wanted) for wanted in stores.values())
        for stores in expectations
    )
