"""Reads a pile of journals, one at a time, down to what scoring needs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from harness.base.errors import UsageError
from harness.base.text import unknown
from harness.journal.reading import Journal
from harness.ledger.catalog import Catalog
from harness.results.history import History, in_order
from harness.results.run import read_run


@dataclass(slots=True)
class Gathered:
    catalog: Catalog = field(default_factory=Catalog)
    # By kind of evidence.
    histories: dict[str, History] = field(default_factory=lambda: defaultdict(lambda: History(strict=True)))
    notes: list[str] = field(default_factory=list)
    newest: Path = Path()
    # When each live run started.
    live_runs: set[datetime] = field(default_factory=set)


def gather(paths: Iterable[Path], target: str | None = None, *, follow_newest: bool = False) -> Gathered:
    """One ledger is about one deployment: `target`, or with `follow_newest` that of the newest live run."""
    found = Gathered()
    journals = in_order(_runs_of_probes(paths, found.notes))
    if not journals:
        raise UsageError("\n".join([*found.notes, "No journal of a probe run was given, so nothing was scored."]))
    live = [journal.target for journal in journals if journal.evidence == "live"]
    targets = sorted(set(live))
    if target is not None and target not in targets:
        raise UsageError(f"--target: {unknown('live target', target, targets)}")
    if target is None and len(targets) > 1 and not follow_newest:
        raise UsageError(f"These journals are from several live targets: {', '.join(targets)}. Pick one with --target.")
    target = target or next(reversed(live), None)
    found.notes += [f"Left out: the runs on {name}, another target." for name in targets if name != target]
    journals = [journal for journal in journals if journal.evidence != "live" or journal.target == target]
    found.live_runs = {journal.started for journal in journals if journal.evidence == "live"}

    for journal in journals:
        found.histories[journal.evidence].add(read_run(journal))
    # A rescored journal holds old observations and new definitions, so the catalog has an order of its own.
    for journal in sorted(journals, key=lambda journal: journal.written):
        found.catalog.see(journal.header().probes, journal.path, live=journal.evidence == "live")
        found.newest = journal.path
    return found


def _runs_of_probes(paths: Iterable[Path], notes: list[str]) -> Iterator[Journal]:
    for path in sorted(set(paths)):
        if path.is_file() and not path.stat().st_size:
            notes.append(f"Left out: {path} is empty.")
        elif (journal := Journal(path)).kind != "probes":
            notes.append(f"Left out: {path} is {journal.description}.")
        else:
            yield journal
