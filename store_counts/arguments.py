"""Count the rows in each store of a target. Nothing is said to the assistant.

examples:
  store-counts
  store-counts --json > before.json
  store-counts --diff before.json

exit codes:
  0  every store was read
  2  bad usage or a bad file
  3  a store could not be read whole; no count is printed
"""

import argparse
from pathlib import Path

from harness.cli.arguments import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_target(parser)
    parser.add_argument("--json", action="store_true", help='print {"store": rows, ...}; with --diff, the differences')
    parser.add_argument(
        "--diff",
        type=Path,
        metavar="BEFORE.json",
        help="show the change since this reading, saved with --json; it is unknown for a store that only one "
        "of the two has",
    )
