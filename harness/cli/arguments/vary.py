"""Write a probe file of variations: your probes, said in other ways.

Nothing is sent. Read the new file, then run it. The target gives only the
language and the reset phrase.

examples:
  probes vary probes_field.json --out varied.json
  probes vary probes_field.json --out polite.json --kind polite

exit codes:
  0  the file was written
  2  bad usage or a bad file
  3  no probe has a variation
"""

import argparse
from pathlib import Path

from harness.cli.arguments import options
from harness.probe.variations.kinds import KINDS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_probe_files(parser)
    parser.add_argument(
        "-o",
        "--out",
        type=Path,
        required=True,
        metavar="NEW",
        help="the .json file to write; an existing file is refused",
    )
    parser.add_argument(
        "--kind",
        action="append",
        choices=KINDS,
        metavar="KIND",
        help=f"only this kind of variation: {', '.join(KINDS)}; can be repeated (default: all)",
    )
    options.add_target(parser, "$PROBES_TARGET, else ./probes.toml, else Russian and отмена")
