"""What `probes nightly` does."""

import argparse
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from dotenv.parser import parse_stream

from harness.base.console import Console
from harness.base.documents import read_text
from harness.base.errors import CallError, Exit, HarnessError, Interrupted, UsageError
from harness.base.files import find_file, replace_file
from harness.base.text import one_line, plural
from harness.cli.arguments import options
from harness.cli.cleanup import clean_up_after
from harness.cli.compare import show_moves
from harness.cli.shared import chosen_probes, load_probes, open_journal, sandbox_notices
from harness.journal.records import ProbeEntry, RunRecord
from harness.journal.writing import JournalWriter
from harness.nightly import alerts
from harness.nightly.confirming import confirm
from harness.nightly.nights import STEM, Nights
from harness.nightly.outbox import Outbox
from harness.probe.definition import Probe
from harness.reports.html import html_page
from harness.reports.overview import Overview
from harness.reports.terminal import TerminalReport
from harness.results.outcome import CHECKED
from harness.results.run import read_run
from harness.runner.plan import entries, header
from harness.runner.runner import open_run
from harness.target.loading import SANDBOX, Target, choose_target
from harness.target.lock import named_lock
from harness.target.opening import open_target
from harness.target.stack import Stack, require_chat

if TYPE_CHECKING:
    from harness.pytest_plugin.hosted import HostedTests

_FIRST_NIGHT = "This is the first night, so whatever did not pass counts as worse:"
_LATER_NIGHT = "Against the last night that measured each probe:"


class Agenda(NamedTuple):
    """What a night is to send. A test in Python stands here as a probe with no turns."""

    files: list[Path]
    entries: list[ProbeEntry]
    chosen: list[Probe]
    tests: "HostedTests | None"


def main(args: argparse.Namespace) -> int:
    os.environ.update(read_env_file(args.env_file))
    path = named_target(args)
    console = Console(sys.stderr)
    with open_target(path) as target, Stack(target) as stack:
        agenda = vet(args, target, path)
        nights = Nights(folder_of(args, target), target.name)
        # Two runs in one folder would each announce the same news.
        folder_lock = named_lock(str(nights.folder.resolve()), "folder of nights", target, args.wait_lock)
        with folder_lock, sandbox_notices(console, on_sandbox=path is None):
            outbox = Outbox(nights.folder, console.line)
            selected = [probe.id for probe in agenda.chosen]
            run = header(stack, agenda.entries, selected=selected, repeat=args.repeat, min_pass=args.min_pass)
            code: int = Exit.UNMEASURED
            with open_journal(None, STEM, console, folder=nights.folder) as journal:
                report = TerminalReport(console, journal.path, quiet=args.quiet)
                with _aside(console):
                    outbox.begin(journal.path.name)
                try:
                    _run(args, stack, run, agenda, nights, outbox.unannounced, journal, report)
                except Interrupted as stop:
                    code = stop.exit_code
                except Exception as error:
                    # Whatever went wrong, the owner must still hear of it.
                    console.line(
                        target.secrets.hide(str(error) if isinstance(error, HarnessError) else traceback.format_exc())
                    )
            code = report.result.exit_code() if code == Exit.UNMEASURED else code
            with _aside(console):
                moved = alerts.announce(stack, nights, outbox, read_run(journal.path))
                if report.result.states().keys() & set(CHECKED):
                    is_first = len(nights.journals()) == 1
                    console.line(f"\n{_FIRST_NIGHT if is_first else _LATER_NIGHT}")
                    show_moves(moved, console)
            for line in alerts.send(stack, outbox, report.result, code):
                console.line(one_line(line))
            _write_pages(args, nights, agenda.chosen, console)
            return code


def read_env_file(path: Path | None) -> dict[str, str]:
    if path is None:
        return {}

    lines = list(parse_stream(StringIO(read_text(path))))
    for line in lines:
        if line.error or (line.key and line.value is None):
            raise UsageError(f"{path}: line {line.original.line} is not NAME=value.")
    return {line.key: line.value or "" for line in lines if line.key}


def named_target(args: argparse.Namespace) -> Path | None:
    path = choose_target(args.target)
    if path is None and args.target != SANDBOX:
        raise UsageError("No target: a nightly run never falls back to the sandbox. Give --target, or ./probes.toml.")
    return path


def folder_of(args: argparse.Namespace, target: Target) -> Path:
    return args.dir or options.OUT_FOLDER / "nightly" / target.name.replace("/", "_")


def vet(args: argparse.Namespace, target: Target, path: Path | None) -> Agenda:
    """`path` is the target's, or None for the sandbox."""
    require_chat(target)
    files = load_probes([name for name in args.files if not name.endswith(".py")], target, on_sandbox=path is None)
    listed, tests = entries(files), None
    if in_python := [find_file(name, shipped=False) for name in args.files if name.endswith(".py")]:
        from harness.pytest_plugin.hosted import HostedTests

        tests = HostedTests(in_python, path)
        if twice := {entry.id for entry in listed} & {entry.id for entry in tests.entries}:
            raise UsageError(f'duplicate probe id "{min(twice)}": a test in Python has it too. Rename the probe.')
        files, listed = files | tests.files, listed + tests.entries
    if bool(args.spec) != bool(args.domains):
        raise UsageError("The ledger needs both --spec and --domains.")
    if args.spec:
        from harness.ledger import rebuild

        criteria = {probe.id: probe.criteria for probes in files.values() for probe in probes}
        rebuild.vet(args.spec, args.domains, criteria, folder_of(args, target))
    return Agenda(list(files), listed, chosen_probes(files, args), tests)


def _run(
    args: argparse.Namespace,
    stack: Stack,
    run: RunRecord,
    agenda: Agenda,
    nights: Nights,
    unannounced: list[str],
    journal: JournalWriter,
    report: TerminalReport,
) -> None:
    def send(probes: list[Probe], first: int, times: int = 1) -> None:
        runner.run_all([probe for probe in probes if probe.turns], times, first=first)
        if agenda.tests:
            for _ in range(times):
                agenda.tests.run(runner, [probe.id for probe in probes if not probe.turns])

    def prepare() -> None:
        stack.wait_until_up(args.wait_ready)
        for night in nights.unfinished():
            try:
                clean_up_after(night, stack, nights.folder, wait_lock=args.wait_lock)
            except (CallError, UsageError) as error:
                Console(sys.stderr).line((f"{night.path.name} was not cleaned up: {error}", "yellow"))

    with open_run(
        stack,
        run,
        [journal.write, report, *([agenda.tests.listen] if agenda.tests else [])],
        tell=report.tell,
        allow_acts=args.allow_acts,
        wait_lock=args.wait_lock,
        prepare=prepare,
        time_limit=args.time_limit,
    ) as runner:
        send(agenda.chosen, 1, args.repeat)
        if not runner.outages.given_up:
            confirm(agenda.chosen, report.result, nights, unannounced, send)


def _write_pages(args: argparse.Namespace, nights: Nights, probes: list[Probe], console: Console) -> None:
    if args.keep_days and (deleted := nights.prune(args.keep_days, {probe.id for probe in probes})):
        console.line(f"Deleted {plural(len(deleted), 'journal')} older than {plural(args.keep_days, 'day')}.")
    with _aside(console):
        replace_file(nights.folder / "report.html", html_page(Overview(nights.read(nights.journals()))))
        console.line(f"Report: {nights.folder / 'report.html'}")
    for problem in nights.unreadable.values():
        console.line((f"Left out: {problem}", "yellow"))
    if args.spec:
        from harness.ledger.rebuild import rebuild

        with _aside(console):
            for line in rebuild([night.path for night in nights.journals()], args.spec, args.domains, nights.folder):
                console.line(line)


@contextmanager
def _aside(console: Console) -> Iterator[None]:
    """A step that must hide neither the run's result nor the steps after it."""
    try:
        yield
    except HarnessError as error:
        console.line((str(error), "yellow"))
