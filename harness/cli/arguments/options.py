"""Options that several commands share."""

import argparse
import math
from contextlib import suppress
from pathlib import Path

OUT_FOLDER = Path("out")


def add_target(
    parser: argparse.ArgumentParser, default: str = "$PROBES_TARGET, else ./probes.toml, else the sandbox"
) -> None:
    parser.add_argument(
        "-t",
        "--target",
        metavar="NAME_OR_PATH",
        help=f"the target: a TOML file that says how to reach the assistant. A name is tried as a path, as NAME.toml, "
        f"in ./probes/targets/, then among the shipped targets (default: {default})",
    )


def add_out(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--out",
        type=Path,
        metavar="FILE",
        help="write the journal here; an existing file is refused (default: a new file in out/)",
    )


def add_wait_lock(parser: argparse.ArgumentParser, default: float = 0) -> None:
    parser.add_argument(
        "--wait-lock",
        type=seconds,
        default=default,
        metavar="SECONDS",
        help=f"if another run is using the assistant, wait this long for it, then exit 3 (default: {default:g})",
    )


def add_probe_files(parser: argparse.ArgumentParser, what: str = "a probe file") -> None:
    where = "looked for as given, then in ./probes/, and for the sandbox among the shipped examples"
    parser.add_argument("files", nargs="+", metavar="FILE", help=f"{what}, {where}")


def add_quiet(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-q", "--quiet", action="store_true", help="do not print the probes that pass")


def add_selection(parser: argparse.ArgumentParser) -> None:
    """The probe files, which of their probes are sent, and how."""
    add_probe_files(parser)
    group = parser.add_argument_group(
        "which probes (default: all)", "Each option can be repeated. Ids and patterns add up; tags then narrow them."
    )
    group.add_argument("--id", action="append", default=[], help="the probe with this id")
    group.add_argument(
        "-k",
        "--pattern",
        action="append",
        default=[],
        metavar="TEXT",
        help="probes whose id or title contains this text, or fits it as a glob",
    )
    group.add_argument("--tag", action="append", default=[], help="only probes with one of these tags")
    group.add_argument("--skip-tag", action="append", default=[], metavar="TAG", help="leave out probes with this tag")
    parser.add_argument(
        "--allow-acts",
        action="store_true",
        help='also send the probes marked "acts", which can touch real devices or services (default: skip them)',
    )
    parser.add_argument(
        "--repeat",
        type=positive,
        default=1,
        metavar="N",
        help="send each probe N times in a row, to find flaky ones (default: 1)",
    )
    parser.add_argument(
        "--min-pass",
        type=positive,
        default=0,
        metavar="N",
        help="with --repeat: a probe passes if N of its attempts pass and none does harm (default: all must pass)",
    )
    add_quiet(parser)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (value := float(text)) < math.inf:
            return value
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds, such as 30 or 0.5")
