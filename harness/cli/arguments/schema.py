"""Print the JSON Schema of a kind of file, for your editor to check it with.

The schema covers keys and types. `probes lint` and `probes doctor` check the
rest.

example:
  probes schema probes > probes.schema.json
"""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=("probes", "target", "fixture"), help="the kind of file")
