"""What `probes report` does."""

import argparse
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from harness.base.console import Console
from harness.base.errors import Exit, UsageError
from harness.base.files import refuse_foreign, replace_file
from harness.cli.arguments.report import FORMATS
from harness.journal.reading import Journal, journals_in
from harness.reports.html import html_page
from harness.reports.junit import JUnitReport
from harness.reports.overview import Overview
from harness.reports.summary import markdown_report
from harness.results.history import in_order
from harness.results.run import RunResult, read_run

_STDOUT = Path("-")


def main(args: argparse.Namespace) -> int:
    outputs = {name: path for name in FORMATS if (path := getattr(args, name))} or {"markdown": _STDOUT}
    refuse_foreign(*outputs.values())
    console, junit = Console(sys.stderr), JUnitReport()
    journals = in_order(_open(args.journals, console))
    if not journals:
        raise UsageError(f"{args.journals[0]}: holds no journal of a run of probes (*.jsonl).")

    def read(journal: Journal) -> RunResult:
        result = read_run(journal)
        if "junit" in outputs:
            junit.add(result)
        return result

    overview = Overview(map(read, journals))
    writers: dict[str, Callable[[], Iterable[str]]] = {
        "html": lambda: [html_page(overview)],
        "junit": junit.pieces,
        "markdown": lambda: markdown_report(overview),
    }
    for name, path in outputs.items():
        if path == _STDOUT:
            sys.stdout.writelines(writers[name]())
        else:
            replace_file(path, writers[name]())
            console.line(f"Wrote {path}")
    return Exit.OK


def _open(paths: list[Path], console: Console) -> Iterator[Journal]:
    """A folder may also hold other kinds of journal, which are passed over."""
    for path in {path.resolve(): path for path in journals_in(paths, console.line)}.values():
        journal = Journal(path)
        if journal.kind == "probes" or path in paths:
            yield journal.require()
        else:
            console.line(f"{path}: left out, since it is {journal.description}.")
