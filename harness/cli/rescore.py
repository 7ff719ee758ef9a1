"""Check a recorded run against edited expectations. Nothing is sent, and a new journal is written."""

import argparse
import sys
from pathlib import Path

from harness.base.console import Console
from harness.base.errors import UsageError
from harness.base.files import find_file
from harness.cli import options
from harness.cli.shared import open_journal
from harness.journal.reading import read_journal
from harness.judge.rescore import rescore
from harness.probe.definition import read_probe_files
from harness.probe.validation import vet_files
from harness.reports.terminal import TerminalReport
from harness.runner.plan import entries


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("journal", type=Path, metavar="JOURNAL")
    parser.add_argument("files", nargs="+", metavar="FILE", help="the probe files, as edited")
    options.add_out(parser)
    parser.add_argument("-q", "--quiet", action="store_true", help="leave out the probes that pass")


def main(args: argparse.Namespace) -> int:
    journal = read_journal(args.journal)
    if journal.run.kind != "probes":
        raise UsageError(f"{args.journal}: is a routing eval, not a run of probes.")
    files = read_probe_files(find_file(name, shipped=journal.run.target == "sandbox") for name in args.files)
    vet_files(files, journal.run.shape)
    probes = {probe.id: probe for in_file in files.values() for probe in in_file}
    console = Console(sys.stderr)
    report = TerminalReport(console, quiet=args.quiet)
    with open_journal(args.out, "rescored", console) as new:
        for record in rescore(journal, probes, entries(files)):
            new.write(record)
            report(record)
        if dropped := [name for name in journal.run.planned if name not in probes]:
            console.line((f"Not in these files, so left out: {', '.join(dropped)}", "yellow"))
    return report.tally.exit_code(complete=report.complete)
