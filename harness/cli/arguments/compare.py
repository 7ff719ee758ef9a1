"""Show what changed between two runs, probe by probe, or between two evals.

example:
  probes compare out/before.jsonl out/after.jsonl

exit codes:
  0  nothing got worse
  1  something got worse
  2  bad usage or a bad file
  3  for evals: NEW was not fully measured, or no case could be compared
"""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", type=Path, metavar="OLD", help="the earlier journal")
    parser.add_argument("new", type=Path, metavar="NEW", help="the later journal")
    parser.add_argument("--json", action="store_true", help="print the changes as one JSON object")
    parser.add_argument("--replies", action="store_true", help="also show the replies that were only reworded")
