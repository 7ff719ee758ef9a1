"""Run probes against an assistant, and write the run to a journal.

For each probe it resets the conversation, sends the turns, and checks each
reply and what changed in the stores. Results go to stderr.

examples:
  run-probes probes_field.json --target sandbox
  run-probes probes_field.json --tag reminders --dry-run
  run-probes probes_field.json -k fact --repeat 4 --shuffle --quiet

exit codes:
  0  every check held, apart from known failures; rows may be left behind
  1  the assistant failed a check, or did harm
  2  bad usage or a bad file; nothing was sent
  3  no check failed, but a probe ended as error, blocked or contaminated,
     the run was cut short, or nothing was checked
  129, 130, 143  stopped by SIGHUP, SIGINT or SIGTERM
"""

import argparse
from pathlib import Path

from harness.cli.arguments import options
from harness.sandbox.options import add_defects

ANY_SEED = -1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_target(parser)
    options.add_out(parser)
    options.add_selection(parser)
    parser.add_argument(
        "--shuffle",
        nargs="?",
        type=int,
        const=ANY_SEED,
        metavar="SEED",
        help="send the probes in a random order; put this option after the files (default SEED: a new one, printed)",
    )
    parser.add_argument(
        "--rerun",
        type=Path,
        metavar="JOURNAL",
        help="send only the probes that did not pass, or were not reached, in this journal. One whose outcome is "
        "unknown, and which may have written, is sent only if --id names it",
    )
    parser.add_argument(
        "--canary",
        metavar="ID",
        help="send this probe first and again after every other one, to find the probe that breaks the assistant",
    )
    parser.add_argument(
        "--no-reset",
        action="store_true",
        help="do not reset before each probe; the resets before a cleanup and at the end are still sent",
    )
    parser.add_argument("--dry-run", action="store_true", help="print what would be said, and contact nothing")
    options.add_wait_lock(parser)
    add_defects(parser)
