"""What `probes run` does."""

import argparse
import random
import sys
from datetime import datetime
from pathlib import Path

from harness.base.console import Console, Piece
from harness.base.errors import Exit, HarnessError, UsageError
from harness.base.text import one_line, unknown
from harness.cli.arguments.run import ANY_SEED
from harness.cli.shared import chosen_probes, load_probes, open_journal, sandbox_notices
from harness.journal.reading import Journal
from harness.journal.records import RunRecord
from harness.probe.definition import Probe
from harness.probe.matchers import describe
from harness.probe.placeholders import LANGUAGE, fill_text, new_nonce
from harness.reports.terminal import TerminalReport
from harness.reports.transcript import describe_reset
from harness.results.run import read_run
from harness.runner.canary import run_with_canary
from harness.runner.plan import entries, failures_to_follow, for_rerun, header
from harness.runner.runner import open_run
from harness.target.loading import Target, choose_target
from harness.target.opening import open_target
from harness.target.stack import Stack, require_chat


def main(args: argparse.Namespace) -> int:
    console = Console(sys.stderr)
    path = choose_target(args.target)
    with open_target(path, args.defect) as target, Stack(target) as stack:
        require_chat(target)
        files = load_probes(args.files, target, on_sandbox=path is None)
        probes = chosen_probes(files, args)
        run = header(stack, entries(files), repeat=args.repeat, no_reset=args.no_reset, defects=args.defect)
        run.min_pass = args.min_pass
        probes, held = _rerun(probes, args, stack, run) if args.rerun else (probes, [])
        run.seed = random.randrange(10**6) if args.shuffle == ANY_SEED else args.shuffle
        if run.seed is not None:
            random.Random(run.seed).shuffle(probes)
        if args.canary is not None:
            canary = _canary(args.canary, files, held)
            probes = [canary, *(probe for probe in probes if probe is not canary)]
            run.canary, *run.canary_after = (probe.id for probe in probes)
        run.selected = [probe.id for probe in (*held, *probes)]
        with (
            sandbox_notices(console, on_sandbox=path is None),
            open_journal(args.out, next(iter(files)).stem, console, to_stdout=True) as journal,
        ):
            if args.dry_run:
                _print_script(probes, args, target, stack.now())
                return Exit.OK
            report = TerminalReport(console, journal.path, quiet=args.quiet)
            with open_run(
                stack,
                run,
                [journal.write, report],
                tell=report.tell,
                allow_acts=args.allow_acts,
                wait_lock=args.wait_lock,
            ) as runner:
                for probe in held:
                    runner.withhold(probe)
                if run.canary:
                    run_with_canary(runner, report.result, probes)
                else:
                    runner.run_all(probes, args.repeat)
        return report.result.exit_code()


def _canary(name: str, files: dict[Path, list[Probe]], held: list[Probe]) -> Probe:
    """No filter applies to it."""
    probes = {probe.id: probe for in_file in files.values() for probe in in_file}
    if name not in probes:
        raise UsageError(f"--canary: {unknown('probe', name, probes)}")
    if probes[name] in held:
        raise UsageError(
            f'--canary: the last outcome of "{name}" is unknown. See the stores, then name it in --id too.'
        )
    return probes[name]


def _rerun(
    probes: list[Probe], args: argparse.Namespace, stack: Stack, run: RunRecord
) -> tuple[list[Probe], list[Probe]]:
    """The probes to send again, and those to hold back. It writes into the header what they follow."""
    earlier = read_run(Journal(args.rerun).require())
    if earlier.header.target != run.target:
        raise UsageError(f"{args.rerun}: is a run on {earlier.header.target}, not on {run.target}. Give its --target.")
    again, held = for_rerun(probes, earlier, args.id)
    if not (again or held):
        raise HarnessError(f"Nothing to send again: no selected probe failed or was left out in {args.rerun}.")
    run.rerun_of = {"journal": args.rerun.name, "id": earlier.header.id}
    run.about = {} if args.dry_run else stack.target.secrets.hide(stack.about())
    run.failed_before = failures_to_follow(earlier, run)
    return again, held


def _print_script(probes: list[Probe], args: argparse.Namespace, target: Target, now: datetime) -> None:
    console = Console()
    reset: Piece = (f"  {describe_reset(target.file.reset_by, one_line(target.file.reset.say))}", "dim")
    for probe in probes:
        if probe.acts and not args.allow_acts:
            console.line((probe.id, "bold"), ": skipped without --allow-acts")
            continue
        times = f" ({args.repeat} times)" * (args.repeat > 1)
        console.line((probe.id, "bold"), " (and again after each other probe)" if probe.id == args.canary else times)
        turns = [*probe.main_turns, *probe.cleanup_turns]
        captures = {name: f"<{name}>" for turn in turns for name in turn.capture or ()}
        variables = {**captures, "nonce": new_nonce(target.file.language), "now": now, LANGUAGE: target.file.language}
        for number, turn in enumerate(turns):
            if number == len(probe.turns) or not (number or args.no_reset):
                console.line(reset)
            said = one_line(fill_text(turn.say, variables))
            console.line(
                f"  (wait up to {turn.within:g} s)" if turn.within else f"  > {said}",
                ("  (cleanup, unless it is left out)" * (number >= len(probe.turns)), "dim"),
            )
            for answer in turn.answers or ():
                question = one_line(describe(answer.if_, variables, "contains"))
                console.line(f"  > {one_line(fill_text(answer.say, variables))}", (f"  (if asked: {question})", "dim"))
    if target.file.reset_by != "fresh":
        console.line(("at the end", "bold"))
        console.line(reset)
