"""Steps that `derive`, `score` and `ledger` share."""

import argparse
from collections.abc import Iterable
from pathlib import Path

from harness.base.console import Console
from harness.base.files import find_file
from harness.probe.definition import Probe, read_probe_files


def spec_path(args: argparse.Namespace) -> Path:
    return find_file(args.spec, shipped=False)


def probe_files(args: argparse.Namespace) -> dict[Path, list[Probe]]:
    return read_probe_files(find_file(name, shipped=False) for name in args.probes)


def say(lines: Iterable[str]) -> None:
    Console().line("\n".join(lines))
