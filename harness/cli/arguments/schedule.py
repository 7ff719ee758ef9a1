"""Set `probes nightly` to run every night, by a systemd timer or by cron.

Give it the files and options that the nightly run should get. Without
--install or --cron, it only prints the systemd service and timer.

examples:
  probes schedule probes_field.json --at 04:00 --install
  probes schedule probes_field.json --env-file probes.env --cron
"""

import argparse
from datetime import datetime, time
from pathlib import Path

from harness.cli.arguments import nightly


def add_arguments(parser: argparse.ArgumentParser) -> None:
    nightly.add_arguments(parser)
    group = parser.add_argument_group("the schedule")
    group.add_argument(
        "--at",
        type=_time_of_day,
        default=time(3, 30),
        metavar="HH:MM",
        help="when to run, by the machine's clock (default: 03:30)",
    )
    group.add_argument(
        "--name", help="the name of the service and the timer, or of the script (default: probes-TARGET)"
    )
    group.add_argument(
        "--cron",
        action="store_true",
        help="write a script in ~/.config/probe-harness, and print the cron line that runs it",
    )
    group.add_argument(
        "--install",
        action="store_true",
        help="write the service and the timer to ~/.config/systemd/user, and print how to start them",
    )
    group.add_argument(
        "--unit-dir",
        type=Path,
        metavar="FOLDER",
        help="as --install, but write them to this folder, such as /etc/systemd/system",
    )


def _time_of_day(text: str) -> time:
    try:
        return datetime.strptime(text, "%H:%M").time()
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a time such as 03:30") from None
