"""What `probes derive` does."""

import argparse

from harness.base.errors import Exit
from harness.cli.spec import probe_files, say, spec_path
from harness.ledger.derive import derive


def main(args: argparse.Namespace) -> int:
    spec = spec_path(args)
    out = args.out or spec.with_name("probes_dod.json")
    # A glob such as probes_*.json takes in the output itself.
    others = {path: probes for path, probes in probe_files(args).items() if path.resolve() != out.resolve()}
    say(derive(spec, out, others))
    return Exit.OK
