"""Delete the rows that a run left behind, for example after it was killed.

It looks only for rows that hold a nonce from the run's journal. It makes each
store's `remove` call, then says those cleanup turns that name their row by
the nonce. What it does goes into a new journal in out/.

examples:
  probes cleanup out/first.jsonl --dry-run
  probes cleanup out/first.jsonl

exit codes:
  0  no row is left behind
  1  a row is left behind, or the cleanup did harm
  2  bad usage or a bad file
  3  a store cannot be read, or the run wrote to a store that has no `key`
"""

import argparse
from pathlib import Path

from harness.cli.arguments import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("journal", type=Path, metavar="JOURNAL", help="the journal of the run to clean up after")
    options.add_target(parser)
    parser.add_argument("--dry-run", action="store_true", help="list the rows, and change nothing")
    options.add_wait_lock(parser)
