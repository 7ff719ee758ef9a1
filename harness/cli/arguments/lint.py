"""Find faults in probe files, fixtures and training files. Nothing is sent.

Give a fixture together with a folder of training files to find the cases
that the router was trained on.

examples:
  probes lint probes_field.json --target probes.toml
  probes lint cases.csv training/

exit codes:
  0  no fault was found
  1  a fault was found
  2  bad usage, or no such file
  3  a folder held nothing to check
"""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="a probe file, a fixture, a .txt training file, or a folder of them"
    )
    parser.add_argument(
        "-t",
        "--target",
        metavar="NAME_OR_PATH",
        help="also check that this target has the stores, fields and checks that the files name (default: none)",
    )
    parser.add_argument("--json", action="store_true", help="print the faults as JSON")
