"""Options that several commands share."""

import argparse
import math
from pathlib import Path

OUT_FOLDER = Path("out")


def add_target(
    parser: argparse.ArgumentParser, default: str = "$PROBES_TARGET, else ./probes.toml, else the sandbox"
) -> None:
    parser.add_argument(
        "-t",
        "--target",
        metavar="NAME_OR_PATH",
        help=f"default: {default}",
    )


def add_out(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--out", type=Path, metavar="FILE", help="the journal; default: a new file in out/")


def add_wait_lock(parser: argparse.ArgumentParser, default: float = 0) -> None:
    parser.add_argument(
        "--wait-lock",
        type=seconds,
        default=default,
        metavar="SECONDS",
        help=f"wait this long for another run that holds the conversation; default {default:g}",
    )


def add_selection(parser: argparse.ArgumentParser) -> None:
    """The probe files, which of their probes are sent, and how."""
    parser.add_argument("files", nargs="+", metavar="FILE", help="probe files: as given, or under ./probes/")
    group = parser.add_argument_group("which probes (each option can be repeated)")
    group.add_argument("--id", action="append", default=[], help="this probe")
    group.add_argument(
        "-k",
        "--pattern",
        action="append",
        default=[],
        help="probes whose id or title holds this, or fits this glob",
    )
    group.add_argument("--tag", action="append", default=[], help="only probes with this tag")
    group.add_argument("--skip-tag", action="append", default=[], metavar="TAG", help="no probe with this tag")
    parser.add_argument("--allow-acts", action="store_true", help="send probes that can touch devices or services")
    parser.add_argument("--repeat", type=positive, default=1, metavar="N", help="send each probe N times")
    parser.add_argument(
        "--min-pass", type=positive, default=0, metavar="N", help="with --repeat: a probe that passes N times passes"
    )
    parser.add_argument("-q", "--quiet", action="store_true", help="leave out the probes that pass")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def seconds(text: str) -> float:
    value = float(text)
    if not 0 <= value < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds")
    return value
