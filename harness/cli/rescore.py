"""What `probes rescore` does."""

import argparse
import os
import sys
from datetime import UTC, datetime
from itertools import chain

from msgspec.structs import replace

from harness.base.console import Console
from harness.base.files import find_file
from harness.base.shelves import Pile, Shelf
from harness.cli.shared import open_journal
from harness.journal.reading import Journal
from harness.journal.records import FORMAT, ProbeEntry
from harness.judge.rescore import rescore
from harness.probe.definition import Probe, each_probe
from harness.probe.validation import vet_probe
from harness.reports.terminal import TerminalReport
from harness.runner.plan import entry


def main(args: argparse.Namespace) -> int:
    journal = Journal(args.journal).require()
    old = journal.header()
    probes, entries = Shelf(Probe), Pile(ProbeEntry)
    for path, probe in each_probe([find_file(name, shipped=old.target == "sandbox") for name in args.files]):
        vet_probe(probe, old.shape, str(path))
        probes[probe.id] = probe
        entries.append(entry(probe, path.name))
    recorded = Shelf(ProbeEntry, ((one.id, one) for one in old.probes))
    new_names = (name for name in probes if name not in recorded)
    # It keeps the date, since the evidence is no newer than it was.
    run = replace(
        old,
        format=FORMAT,
        probes=entries,
        selected=Pile(str, chain((name for name in old.planned if name in probes), new_names)),
        id=os.urandom(8).hex(),
        rescore_of={"journal": journal.path.name, "id": old.rescore_of.get("id", old.id)},
        rescored=datetime.now(UTC).isoformat(timespec="milliseconds"),
    )
    if old.rerun_of and old.format == 1:
        # Format 1 does not say what had failed before, so every pass stays in doubt.
        run.failed_before = dict.fromkeys(run.planned, "fail")
    console = Console(sys.stderr)
    with open_journal(args.out, "rescored", console, is_live=False) as new:
        report = TerminalReport(console, new.path, quiet=args.quiet)
        for record in chain([run], rescore(old, (record for _, record in journal.records()), probes, recorded)):
            new.write(record)
            report(record)
        if dropped := [name for name in old.planned if name not in probes]:
            console.line((f"Not in these files, so left out: {', '.join(dropped)}", "yellow"))
    return report.result.exit_code()
