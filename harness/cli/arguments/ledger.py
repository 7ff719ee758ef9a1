"""Write the ledger: each capability of a spec, with its criteria's verdicts.

It first checks the spec, the domains and the verdicts against each other.
`probes score` writes the verdicts.

examples:
  probes ledger --spec spec.md --html ledger.html
  probes ledger --check

exit codes:
  0  the files agree, whatever the verdicts are
  1  with --check: the ledger on disk is missing or out of date
  2  bad usage or a bad file; nothing was written
"""

import argparse
from pathlib import Path

from harness.cli.arguments.spec import VERDICTS, add_spec


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_spec(parser)
    parser.add_argument(
        "--domains",
        type=Path,
        metavar="FILE",
        help="the file that puts each capability in a domain (default: domains.yaml beside the spec)",
    )
    parser.add_argument(
        "--verdicts",
        type=Path,
        metavar="FILE",
        help=f"the verdicts from `probes score` (default: {VERDICTS}, if there is one)",
    )
    parser.add_argument(
        "-o",
        "--out",
        type=Path,
        default=Path("ledger.yaml"),
        metavar="FILE",
        help="the ledger to write (default: %(default)s)",
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument(
        "--html", type=Path, metavar="FILE", help="also write a page, with the conversation behind each verdict"
    )
    mode.add_argument("--check", action="store_true", help="write nothing; exit 1 if the ledger on disk is out of date")
