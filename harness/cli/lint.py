"""What `probes lint` does."""

import argparse
import sys

from harness.base.console import Console
from harness.base.errors import Exit
from harness.base.files import find_file
from harness.base.text import as_json, one_line, plural
from harness.lint.linter import Linter
from harness.routing.sections import listed
from harness.target.loading import choose_target
from harness.target.opening import peek_target


def main(args: argparse.Namespace) -> int:
    target = choose_target(args.target)
    paths = [find_file(name, shipped=target is None) for name in args.files]
    linter = Linter(None, None)
    if args.target:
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
