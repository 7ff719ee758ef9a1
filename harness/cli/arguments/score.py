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

from harness.cli.arguments.spec import VERDICTS, add_probe_files, add_spec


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
