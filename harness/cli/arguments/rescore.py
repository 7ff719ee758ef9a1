"""Check a recorded run again, after you have edited its probes' checks.

Nothing is sent. The results go into a new journal. A probe that the old
journal cannot answer, as when its turns were reworded, ends as an error.

example:
  probes rescore out/first.jsonl probes_field.json --out out/rescored.jsonl

exit codes:
  the same as for run-probes
"""

import argparse
from pathlib import Path

from harness.cli.arguments import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("journal", type=Path, metavar="JOURNAL", help="the journal of the recorded run")
    options.add_probe_files(parser, "an edited probe file")
    options.add_out(parser)
    options.add_quiet(parser)
