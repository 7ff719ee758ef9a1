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
import sys
from pathlib import Path

from harness.base.console import Console
from harness.base.errors import Exit
from harness.ledger.options import VERDICTS, add_spec, say, spec_path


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


def main(args: argparse.Namespace) -> int:
    from harness.base.documents import read_text
    from harness.ledger.faults import Faults
    from harness.ledger.join import Ledger, read_promises
    from harness.ledger.rebuild import write_ledger
    from harness.ledger.summary import ledger_summary
    from harness.ledger.verdicts import read_verdicts

    faults = Faults()
    path = spec_path(args)
    spec, domains = read_promises(path, args.domains or path.with_name("domains.yaml"), faults)
    verdicts_path = args.verdicts or VERDICTS
    verdicts = {}
    if args.verdicts or verdicts_path.exists():
        with faults.caught():
            verdicts = read_verdicts(verdicts_path, spec, domains.reasons, faults)
    faults.refuse()

    ledger = Ledger.of(spec, domains, verdicts)
    if not args.check:
        write_ledger(ledger, args.out, args.html, verdicts_path.resolve().parent)
    say(ledger_summary(ledger))
    if args.check and not (args.out.exists() and read_text(args.out).replace("\r\n", "\n") == ledger.as_yaml()):
        problem = "out of date" if args.out.exists() else "missing"
        Console(sys.stderr).line(f"{args.out}: is {problem}. Run the same command without --check.")
        return Exit.FAILED
    return Exit.OK
