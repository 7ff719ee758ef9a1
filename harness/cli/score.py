"""Turn journals into a verdict for each criterion of a spec.

Only a run on a live target gives `pass` or `fail`. `probes ledger` reads the
verdicts.

example:
  probes score out/ --spec spec.md

exit codes:
  0  the verdicts were written, whatever they are
  2  bad usage, a bad file, or --out holds verdicts from a newer live run;
     nothing was written
"""

import argparse
from pathlib import Path

from harness.base.errors import Exit
from harness.ledger.options import VERDICTS, add_probe_files, add_spec, probe_files, say, spec_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "journals",
        nargs="+",
        type=Path,
        metavar="JOURNAL",
        help="a journal, or a folder of journals; the order does not matter",
    )
    add_spec(parser)
    parser.add_argument(
        "-o", "--out", type=Path, default=VERDICTS, metavar="FILE", help="the verdicts to write (default: %(default)s)"
    )
    parser.add_argument("--target", metavar="NAME", help="the live target to score, when the journals hold several")
    add_probe_files(parser, "all of today's probe files (default: the probes as the journals last listed them)")


def main(args: argparse.Namespace) -> int:
    from harness.base.files import replace_file
    from harness.journal.reading import journals_in
    from harness.ledger.evidence import gather
    from harness.ledger.faults import Faults
    from harness.ledger.outputs import SHAREABLE, as_json_file
    from harness.ledger.score import refuse_older, score
    from harness.ledger.spec import read_spec
    from harness.ledger.summary import score_summary

    faults = Faults()
    spec = read_spec(spec_path(args), faults)
    faults.refuse()
    evidence = gather(journals_in(args.journals), args.target)
    refuse_older(evidence, args.out)
    verdicts = score(spec, evidence, args.out, probe_files(args))
    replace_file(args.out, as_json_file(verdicts), mode=SHAREABLE)
    say([*score_summary(verdicts), *evidence.notes, *spec.notes, f"Verdicts: {args.out}"])
    return Exit.OK
