"""What `probes ledger` does."""

import argparse
import sys

from harness.base.console import Console
from harness.base.documents import read_text
from harness.base.errors import Exit
from harness.cli.arguments.spec import VERDICTS
from harness.cli.spec import say, spec_path
from harness.ledger.faults import Faults
from harness.ledger.join import Ledger, read_promises
from harness.ledger.rebuild import write_ledger
from harness.ledger.summary import ledger_summary
from harness.ledger.verdicts import read_verdicts


def main(args: argparse.Namespace) -> int:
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
