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
import sys

from harness.base.console import Console
from harness.base.errors import Exit
from harness.base.files import find_file
from harness.base.text import as_json, one_line, plural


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


def main(args: argparse.Namespace) -> int:
    from harness.lint.linter import Linter
    from harness.routing.sections import listed
    from harness.target.loading import choose_target

    target = choose_target(args.target)
    paths = [find_file(name, shipped=target is None) for name in args.files]
    linter = Linter(None, None)
    if args.target:
        from harness.target.opening import peek_target

        file = peek_target(target).file
        linter = Linter(file.shape(), file.route.fields if file.route else None)
    findings = list(linter.lint(paths))

    if args.json:
        print(as_json([finding._asdict() for finding in findings]))
    else:
        output = Console()
        for finding in findings:
            output.line(
                (one_line(finding.file), "bold"), f": {one_line(finding.message)} ", (f"[{finding.rule}]", "dim")
            )
    console = Console(sys.stderr)
    for label, files in (
        ("Not read", linter.skipped),
        ("In a subfolder, so not checked against the target", linter.without_target),
        ("Nothing to check in", linter.barren),
    ):
        if files:
            console.line((f"{label}: {listed(map(str, files))}", "yellow" if files is linter.barren else "dim"))
    read = ", ".join(plural(count, kind) for kind, count in linter.checked.items())
    if findings:
        console.line((f"{plural(len(findings), 'fault')}{f' in {read}' if read else ''}.", "red"))
        return Exit.FAILED
    if linter.barren:
        return Exit.UNMEASURED
    console.line((f"No fault in {read}.", "green"))
    return Exit.OK
