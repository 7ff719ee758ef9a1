"""Try each link, store and check of a target, and say what to correct.

It logs in, reads the stores and resets the conversation. It says only the
reset phrase, or a greeting if the target uses no such phrase. It deletes no
row, and sends no alert or heartbeat.

example:
  probes doctor --target probes.toml

exit codes:
  0  every call works, with or without warnings
  2  bad usage or a bad target file
  3  a call failed
"""

import argparse

from harness.cli.arguments import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_target(parser)
    parser.add_argument(
        "--watch",
        type=options.seconds,
        default=1,
        metavar="SECONDS",
        help="read the stores twice, this far apart, to find one that changes by itself (default: 1)",
    )
    options.add_wait_lock(parser)
