"""Reads a pile of journals, one at a time, down to what scoring needs."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from harness.base.errors import UsageError
from harness.base.text import unknown
from harness.journal.reading import read_journal, read_records
from harness.journal.records import RunRecord
from harness.ledger.catalog import Catalog
from harness.ledger.history import History, evidence_of, moment


class _Heading(NamedTuple):
    """Sorts by when the stack was seen. A rescored journal follows its source, and so supersedes it."""

    started: datetime
    written: datetime
    id: str
    path: Path
    live_target: str | None


@dataclass(slots=True)
class Evidence:
    catalog: Catalog = field(default_factory=Catalog)
    histories: dict[str, History] = field(default_factory=lambda: defaultdict(History))
    notes: list[str] = field(default_factory=list)
    newest: Path = Path()
    # When each live run started.
    live_runs: set[datetime] = field(default_factory=set)


def gather(paths: Iterable[Path], target: str | None = None, *, follow_newest: bool = False) -> Evidence:
    """One ledger is about one deployment: `target`, or with `follow_newest` that of the newest live run."""
    evidence = Evidence()
    headings = sorted(_headings(paths, evidence.notes))
    if not headings:
        raise UsageError("\n".join([*evidence.notes, "No journal of a probe run was given, so nothing was scored."]))
    live = [heading.live_target for heading in headings if heading.live_target is not None]
    targets = sorted(set(live))
    if target is not None and target not in targets:
        raise UsageError(f"--target: {unknown('live target', target, targets)}")
    if target is None and len(targets) > 1 and not follow_newest:
        raise UsageError(f"These journals are from several live targets: {', '.join(targets)}. Pick one with --target.")
    target = target or next(reversed(live), None)
    evidence.notes += [f"Left out: the runs on {name}, another target." for name in targets if name != target]
    headings = [heading for heading in headings if heading.live_target in (None, target)]
    evidence.live_runs = {heading.started for heading in headings if heading.live_target is not None}

    for heading in headings:
        journal = read_journal(heading.path)
        evidence.histories[evidence_of(journal.run)].add(journal)
    # A rescored journal holds old observations and new definitions, so the catalog has an order of its own.
    for heading in sorted(headings, key=lambda heading: heading.written):
        evidence.catalog.see(_header(heading.path).probes, heading.path, live=heading.live_target is not None)
        evidence.newest = heading.path
    return evidence


def _headings(paths: Iterable[Path], notes: list[str]) -> Iterable[_Heading]:
    # `run-probes > FILE` leaves a second copy of a journal. The longer copy has at least the other's records.
    runs: dict[str, _Heading] = {}
    for path in sorted(set(paths)):
        if path.is_file() and not path.stat().st_size:
            notes.append(f"Left out: {path} is empty.")
            continue
        run = _header(path)
        if run.kind != "probes":
            notes.append(f"Left out: {path} is a routing eval.")
            continue
        try:
            times = moment(run.started), moment(run.rescored or run.started)
        except ValueError:
            raise UsageError(f"{path}: line 1: a time is not in ISO 8601.") from None
        heading = _Heading(*times, run.id, path, run.target if evidence_of(run) == "live" else None)
        key = f"{run.id or path} {times} {heading.live_target}"
        if key not in runs or path.stat().st_size > runs[key].path.stat().st_size:
            runs[key] = heading
    return runs.values()


def _header(path: Path) -> RunRecord:
    run = next(read_records(path), None)
    return run if isinstance(run, RunRecord) else read_journal(path).run
