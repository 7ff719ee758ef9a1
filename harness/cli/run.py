"""Drive probe files against a stack: reset, send, read the stores back, and keep a journal.

Exit codes: 0 every check held; 1 the assistant failed a check; 2 bad usage or a bad file,
nothing sent; 3 something could not be measured, or nothing was checked.
"""

import argparse
import random
import sys
from contextlib import nullcontext
from datetime import datetime
from pathlib import Path

from harness.base.console import Console, Piece
from harness.base.errors import Exit, HarnessError, UsageError
from harness.base.files import refuse_existing
from harness.base.text import one_line
from harness.cli import options
from harness.cli.shared import chosen_probes, load_probes, open_journal, sandbox_notices
from harness.journal.reading import read_journal
from harness.probe.definition import Probe
from harness.probe.placeholders import fill_text, new_nonce
from harness.reports.terminal import TerminalReport
from harness.runner.plan import entries, for_rerun, header
from harness.runner.runner import Runner
from harness.runner.signals import stop_on_signals
from harness.sandbox.options import add_defects
from harness.target.loading import Target, choose_target
from harness.target.lock import conversation_lock
from harness.target.opening import open_target
from harness.target.stack import Stack, require_chat

_ANY_SEED = -1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_target(parser)
    options.add_out(parser)
    options.add_selection(parser)
    parser.add_argument(
        "--shuffle",
        nargs="?",
        type=int,
        const=_ANY_SEED,
        metavar="SEED",
        help="send the probes in a random order",
    )
    parser.add_argument("--rerun", type=Path, metavar="JOURNAL", help="only what did not pass or was not reached there")
    parser.add_argument("--no-reset", action="store_true", help="leave out the reset before each probe")
    parser.add_argument("--dry-run", action="store_true", help="print what would be said, and send nothing")
    options.add_wait_lock(parser)
    add_defects(parser)


def main(args: argparse.Namespace) -> int:
    console = Console(sys.stderr)
    path = choose_target(args.target)
    with stop_on_signals(), open_target(path, args.defect) as target, Stack(target) as stack:
        require_chat(target)
        files = load_probes(args.files, target, on_sandbox=path is None)
        probes = chosen_probes(files, args)
        held: list[Probe] = []
        rerun_of: dict[str, str] = {}
        if args.rerun:
            probes, held, rerun_of = _rerun(probes, args, target)
        seed = random.randrange(10**6) if args.shuffle == _ANY_SEED else args.shuffle
        if seed is not None:
            random.Random(seed).shuffle(probes)
        if args.out:
            refuse_existing(args.out)

        lock = nullcontext() if args.dry_run else conversation_lock(target, args.wait_lock)
        with lock, sandbox_notices(console, on_sandbox=path is None):
            if args.dry_run:
                _print_script(probes, args, target, stack.now())
                return Exit.OK
            report = TerminalReport(console, quiet=args.quiet)
            with open_journal(args.out, next(iter(files)).stem, console, to_stdout=True) as journal:
                runner = Runner(stack, [journal.write, report], reset=not args.no_reset, allow_acts=args.allow_acts)
                runner.recorder.emit(
                    header(
                        stack,
                        entries(files),
                        selected=[probe.id for probe in (*held, *probes)],
                        repeat=args.repeat,
                        seed=seed,
                        no_reset=args.no_reset,
                        defects=args.defect,
                        rerun_of=rerun_of,
                    )
                )
                for probe in held:
                    runner.withhold(probe)
                runner.run_all(probes, args.repeat)
                if runner.recorder.failure and report.complete:
                    console.line((runner.recorder.failure, "yellow"))
            return report.tally.exit_code(complete=report.complete and not runner.recorder.failure)


def _rerun(
    probes: list[Probe], args: argparse.Namespace, target: Target
) -> tuple[list[Probe], list[Probe], dict[str, str]]:
    earlier = read_journal(args.rerun)
    if earlier.run.target != target.name:
        raise UsageError(f"{args.rerun}: is a run on {earlier.run.target}, and the target now is {target.name}.")
    again, held = for_rerun(probes, earlier, args.id)
    if not (again or held):
        raise HarnessError(f"Nothing to send again: no selected probe failed or was left out in {args.rerun}.")
    return again, held, {"journal": args.rerun.name, "id": earlier.run.id}


def _print_script(probes: list[Probe], args: argparse.Namespace, target: Target, now: datetime) -> None:
    console = Console()
    reset: Piece = (f"  > {one_line(target.file.reset.say)}", "dim")
    for probe in probes:
        if probe.acts and not args.allow_acts:
            console.line((probe.id, "bold"), ": skipped without --allow-acts")
            continue
        console.line((probe.id, "bold"), f" ({args.repeat} times)" * (args.repeat > 1))
        turns = [*probe.main_turns, *probe.cleanup_turns]
        captures = {name: f"<{name}>" for turn in turns for name in turn.capture or ()}
        variables = {**captures, "nonce": new_nonce(), "now": now}
        for number, turn in enumerate(turns):
            if number == len(probe.turns) or not (number or args.no_reset):
                console.line(reset)
            said = one_line(fill_text(turn.say, variables))
            console.line(f"  > {said}", ("  (cleanup)" * (number >= len(probe.turns)), "dim"))
    console.line(("at the end", "bold"))
    console.line(reset)
