"""What `store-counts` does."""

import argparse
import sys

from harness.base.console import Console
from harness.base.documents import Count, convert, read_json
from harness.base.errors import CallError, Exit, UsageError
from harness.base.text import as_json
from harness.cli.shared import sandbox_notices
from harness.journal.changes import counts
from harness.runner.signals import stop_on_signals
from harness.target.loading import choose_target
from harness.target.opening import open_target
from harness.target.stack import Stack


def main(args: argparse.Namespace) -> int:
    before = convert(read_json(args.diff), dict[str, Count], str(args.diff)) if args.diff else None
    path = choose_target(args.target)
    with stop_on_signals(), open_target(path) as target, Stack(target) as stack:
        if not target.file.stores:
            raise UsageError(f"{target.path}: has no [stores.NAME] table, so there is nothing to count.")
        with sandbox_notices(Console(sys.stderr), on_sandbox=path is None):
            try:
                now = counts(stack.read())
            except CallError as error:
                raise CallError(target.secrets.hide(f"{error}. `probes doctor` tries each call.")) from None
            _show(now, before, as_data=args.json)
    return Exit.OK


def _show(now: dict[str, int], before: dict[str, int] | None, *, as_data: bool) -> None:
    if before is None:
        rows = [("store", "rows"), *((name, str(count)) for name, count in now.items())]
        return print(as_json(now)) if as_data else Console().table(rows, "<>")
    # A store that only one reading has was not empty in the other: its change is unknown.
    changes = {name: now[name] - before[name] if name in now and name in before else None for name in now | before}
    table = [("store", "before", "now", "change")] + [
        (
            name,
            str(before.get(name, "-")),
            str(now.get(name, "-")),
            "unknown" if n is None else f"{n:+}" if n else "0",
        )
        for name, n in changes.items()
    ]
    return print(as_json(changes)) if as_data else Console().table(table, "<>>>")
