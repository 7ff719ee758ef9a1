"""The options that `derive`, `score` and `ledger` share."""

import argparse
from pathlib import Path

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
