"""Write a probe file from the `probe` blocks of a spec. Nothing is sent.

It lists the criteria that no probe covers. A criterion that only quotes an
utterance gets a draft: a probe with no checks, which needs --allow-acts.

example:
  probes derive --spec spec.md --probes probes_field.json
"""

import argparse
from pathlib import Path

from harness.base.errors import Exit
from harness.ledger.options import add_probe_files, add_spec, probe_files, say, spec_path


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


def main(args: argparse.Namespace) -> int:
    from harness.ledger.derive import derive

    spec = spec_path(args)
    out = args.out or spec.with_name("probes_dod.json")
    # A glob such as probes_*.json takes in the output itself.
    others = {path: probes for path, probes in probe_files(args).items() if path.resolve() != out.resolve()}
    say(derive(spec, out, others))
    return Exit.OK
