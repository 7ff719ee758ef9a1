"""Make one unattended run, a night, and send an alert if there is news.

It waits for the assistant, runs the probes, compares them with earlier
nights, alerts, and writes report.html. A FILE may also be a Python file of
tests that use the `assistant` fixture. It uses the sandbox only when given
--target sandbox. `probes schedule` sets it to run every night.

example:
  probes nightly probes_field.json --target probes.toml --keep-days 60

exit codes:
  the same as for run-probes
"""

import argparse
from pathlib import Path

from harness.cli.arguments import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_target(parser, default="$PROBES_TARGET, else ./probes.toml")
    options.add_selection(parser)
    add = parser.add_argument
    add(
        "--dir",
        type=Path,
        metavar="FOLDER",
        help="the folder for report.html, the undelivered alerts in alerts.json, and the journals, of which only "
        "night-*.jsonl are read (default: out/nightly/TARGET)",
    )
    add(
        "--keep-days",
        type=options.positive,
        metavar="N",
        help="delete journals older than N days, except the newest N and those that hold a probe's last measurement "
        "or show it to be flaky (default: keep all)",
    )
    add(
        "--env-file",
        type=Path,
        metavar="FILE",
        help="a file of NAME=value lines, for the target's ${NAME}, DOCKER_HOST or PATH",
    )
    add(
        "--wait-ready",
        type=options.seconds,
        default=300,
        metavar="SECONDS",
        help="wait this long for an assistant that is still starting (default: 300)",
    )
    options.add_wait_lock(parser, default=600)
    add(
        "--time-limit",
        type=options.positive,
        default=3600,
        metavar="SECONDS",
        help="stop after this long, waits included; the cleanup and the last reset then get up to a minute more "
        "(default: 3600)",
    )
    add(
        "--spec",
        type=Path,
        metavar="FILE",
        help="with --domains: after the run, rebuild the ledger of this spec in the folder",
    )
    add("--domains", type=Path, metavar="FILE", help="with --spec: the file that puts each capability in a domain")
