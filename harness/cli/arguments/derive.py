"""Write a probe file from the `probe` blocks of a spec. Nothing is sent.

It lists the criteria that no probe covers. A criterion that only quotes an
utterance gets a draft: a probe with no checks, which needs --allow-acts.

example:
  probes derive --spec spec.md --probes probes_field.json
"""

import argparse
from pathlib import Path

from harness.cli.arguments.spec import add_probe_files, add_spec


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_spec(parser)
    parser.add_argument(
        "-o",
        "--out",
        type=Path,
        metavar="FILE",
        help="the probe file to write (default: probes_dod.json beside the spec)",
    )
    add_probe_files(parser, "your other probe files; a criterion that they cover gets no draft")
