"""Run the sandbox, the built-in assistant, by itself until Ctrl-C.

It prints its addresses as one line of JSON. Other commands start a sandbox
of their own when they have no target, so use this to keep one running.

example:
  probes sandbox --write-target sandbox.toml --defect wrong-day
"""

import argparse
from pathlib import Path

from harness.sandbox import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_arguments(parser)
    parser.add_argument(
        "--write-target",
        type=Path,
        metavar="FILE",
        help="write a target file for other commands to use as --target; it is removed at exit",
    )
