"""The options that `derive`, `score` and `ledger` share. Light to import, for the sake of --help."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from harness.base.console import Console
from harness.base.files import find_file

if TYPE_CHECKING:
    from harness.probe.definition import Probe

VERDICTS = Path("verdicts.json")


def add_spec(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--spec",
        default="spec.md",
        metavar="FILE",
        help="the Markdown file that lists capabilities and their criteria (default: spec.md, here or in ./probes/)",
    )


def add_probe_files(parser: argparse.ArgumentParser, purpose: str) -> None:
    parser.add_argument("--probes", nargs="+", action="extend", default=[], metavar="FILE", help=purpose)


def spec_path(args: argparse.Namespace) -> Path:
    return find_file(args.spec, shipped=False)


def probe_files(args: argparse.Namespace) -> "dict[Path, list[Probe]]":
    from harness.probe.definition import read_probe_files

    return read_probe_files(find_file(name, shipped=False) for name in args.probes)


def say(lines: Iterable[str]) -> None:
    Console().line("\n".join(lines))
