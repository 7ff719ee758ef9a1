"""What `probes cleanup` does."""

import argparse
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from harness.base.console import Console
from harness.base.errors import CallError, Exit, Harmed, UsageError
from harness.base.text import one_line, plural
from harness.cli.arguments import options
from harness.cli.shared import open_journal
from harness.journal.masking import masked
from harness.journal.reading import Journal
from harness.journal.records import Record, RemoveRecord, TurnRecord
from harness.judge.ownership import Place
from harness.reports.transcript import changed_rows, shown
from harness.results.notices import REMOVED_NOTHING
from harness.results.run import RunResult, read_run
from harness.runner.plan import header
from harness.runner.recovery import Recovery, Remains, doubtful_cleanups, take_away
from harness.runner.runner import open_run
from harness.target.loading import choose_target
from harness.target.opening import open_target
from harness.target.stack import Stack

_STEM = "cleanup"


def main(args: argparse.Namespace) -> int:
    journal = Journal(args.journal).require()
    with open_target(choose_target(args.target)) as target, Stack(target) as stack:
        if journal.target != target.name:
            raise UsageError(f"{journal.path}: is a run on {journal.target}, not on {target.name}. Give its --target.")
        return clean_up_after(journal, stack, options.OUT_FOLDER, wait_lock=args.wait_lock, dry_run=args.dry_run)


def clean_up_after(journal: Journal, stack: Stack, folder: Path, *, wait_lock: float, dry_run: bool = False) -> Exit:
    console, hide = Console(sys.stderr), stack.target.secrets.hide
    file, earlier = stack.file, read_run(journal)
    held_back = doubtful_cleanups(earlier).union(*map(doubtful_cleanups, _earlier_cleanups(journal, folder)))
    recovery = Recovery((record for _, record in journal.records()), stack.shape, held_back)
    if earlier.end and earlier.end.harm:
        console.line(("That run stopped at harm. No cleanup puts your rows back: its journal shows them.", "yellow"))
    if not earlier.is_closed:
        # A turn may have been in flight for up to `timeout` after the last record, and its write may lag.
        lag = max(file.longest_settle, file.poll)
        seconds = min(lag, journal.path.stat().st_mtime + file.timeout + lag - time.time())
        console.status(f"waiting {seconds:.0f} s for the run's late writes")
        time.sleep(max(0, seconds))

    # The error of each `remove` call, and all that was said.
    removals: dict[Place, str] = {}
    said: list[str] = []

    def show(record: Record) -> None:
        if isinstance(record, RemoveRecord):
            removals[record.store, record.key] = record.error
            console.line(shown(f"remove row {record.key} of {record.store}"), (f" {shown(record.error)}", "yellow"))
        elif isinstance(record, TurnRecord):
            said.append(record.say)
            console.line(f"> {shown(record.say)}\n", (f"< {shown(record.reply or record.error)}", "cyan"))

    def search() -> list[Remains]:
        try:
            return recovery.find(stack.read())
        except CallError as error:
            raise CallError(hide(f"{error}. `probes doctor` tries each call.")) from None

    if not dry_run and search():
        run = header(stack, [], kind="cleanup")
        with (
            open_journal(None, _STEM, console, folder=folder) as out,
            open_run(stack, run, [out.write, show], tell=console.status, wait_lock=wait_lock) as runner,
        ):
            # Now that no other run speaks.
            runner.dialogue.readback.start()
            for remains in recovery.find(runner.dialogue.readback.last):
                if not runner.halt:
                    take_away(runner, remains)
        if runner.halt:
            raise Harmed(hide(runner.halt))

    left = search()
    for remains in left:
        console.line((f"Left by {one_line(remains.begin.probe)}:", "yellow"))
        for store, change in masked(remains.rows, hide).items():
            for text, style in changed_rows({store: change}, [], everything=True):
                console.line((text, style))
            can_remove = bool(file.stores[store].remove)
            if not (dry_run and (can_remove or remains.turns)):
                calls = (_why_not_removed(removals.get((store, row.key)), can_remove=can_remove) for row in change.rows)
                for reason in (*dict.fromkeys(calls), *_why_not_undone(remains, said)):
                    console.line(f"    {shown(reason)}")
    if left:
        rows = sum(change.net for remains in left for change in remains.rows.values())
        advice = "Without --dry-run it deletes what it can" if dry_run else "Mend the cause, or delete by hand"
        console.line(f"{plural(rows, 'row')} left. {advice}.")
        return Exit.FAILED
    if blind := sorted(
        name for name in recovery.written if not (name in stack.file.stores and stack.file.stores[name].key)
    ):
        console.line((f"No rows to search in {', '.join(blind)}, which the run wrote to. Give each a `key`.", "yellow"))
        return Exit.UNMEASURED
    if recovery.lacks_a_nonce:
        console.line(
            ("A probe was cut off, and this older journal lacks its nonce. Look for its rows yourself.", "yellow")
        )
        return Exit.UNMEASURED
    console.line(f"No row with a nonce of {journal.path.name} is left.")
    return Exit.OK


def _earlier_cleanups(journal: Journal, folder: Path) -> Iterator[RunResult]:
    for path in folder.glob(f"{_STEM}-*.jsonl"):
        with suppress(UsageError):
            if (one := Journal(path)).target == journal.target:
                yield read_run(one)


def _why_not_removed(error: str | None, *, can_remove: bool) -> str:
    """`error` is that of the row's `remove` call, or None if none was made."""
    if not can_remove:
        return "the store has no `remove`"
    if error is None:
        return "no `remove` call was made: the row came late, or the stores could not be read. Run this again"
    return f"the `remove` call failed: {error}" if error else f"{REMOVED_NOTHING}. Check that the call deletes"


def _why_not_undone(remains: Remains, said: list[str]) -> Iterator[str]:
    if not remains.begin.cleanup:
        return
    if remains.is_held_back:
        yield "the probe may have harmed a row of yours, so its cleanup turns are held back: they could do so again"
    elif not remains.turns:
        yield "none of the probe's cleanup turns is aimed by the nonce alone, so none is said"
    elif any(remains.begin.nonce in text for text in said):
        yield "a cleanup turn was said, but the row stayed"
    elif remains.rows.keys().isdisjoint(remains.begin.writes):
        yield "the probe's cleanup turns were left out, since it expected no new row there"
    else:
        yield "the probe's cleanup turns were left out: they might hit another row, or the reset before them failed"
