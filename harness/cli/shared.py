"""Steps that several commands take in the same way."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from harness.base.console import Console
from harness.base.errors import HarnessError, UsageError
from harness.base.files import find_file
from harness.cli.arguments.options import OUT_FOLDER
from harness.journal.writing import JournalWriter, new_name
from harness.probe.definition import Probe, read_probe_files
from harness.probe.validation import vet_files
from harness.runner.plan import misspelt, select
from harness.target.loading import Target
from harness.target.opening import SANDBOX_NOTICE


def load_probes(names: Sequence[str], target: Target, *, on_sandbox: bool) -> dict[Path, list[Probe]]:
    files = read_probe_files(find_file(name, shipped=on_sandbox) for name in names)
    vet_files(files, target.file.shape())
    return files


def chosen_probes(files: dict[Path, list[Probe]], args: argparse.Namespace) -> list[Probe]:
    if args.min_pass > args.repeat:
        raise UsageError(f"--min-pass {args.min_pass} needs --repeat {args.min_pass} or more.")
    probes = [probe for in_file in files.values() for probe in in_file]
    chosen = select(probes, args.id, args.pattern, args.tag, args.skip_tag)
    problem = misspelt(probes, args.id, [*args.tag, *args.skip_tag])
    if not chosen:
        why = problem or ("No probe fits all the filters at once." if probes else "The files hold none.")
        raise HarnessError(f"No probe is selected, so nothing was checked. {why}")
    if problem:
        raise UsageError(problem)
    return chosen


@contextmanager
def open_journal(
    out: Path | None,
    stem: str,
    console: Console,
    *,
    folder: Path = OUT_FOLDER,
    to_stdout: bool = False,
    is_live: bool = True,
) -> Iterator[JournalWriter]:
    """With `to_stdout`, a journal that was given no name also goes there, unless that is a terminal."""
    mirror = sys.stdout.fileno() if to_stdout and not (out or sys.stdout.isatty()) else None
    with JournalWriter(out or new_name(folder, stem), mirror=mirror, is_live=is_live) as journal:
        try:
            yield journal
        finally:
            if journal.is_begun:
                console.line((f"Journal: {journal.path}", "dim"))


@contextmanager
def sandbox_notices(console: Console, *, on_sandbox: bool) -> Iterator[None]:
    """The first and the last line, so that neither the top nor the tail of a log can be taken for a live run."""
    if on_sandbox:
        console.line((SANDBOX_NOTICE, "yellow"))
    try:
        yield
    finally:
        if on_sandbox:
            console.line((SANDBOX_NOTICE, "yellow"))
