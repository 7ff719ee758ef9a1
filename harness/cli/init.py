"""What `probes init` does."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

from harness.base.console import Console
from harness.base.errors import Exit, UsageError
from harness.cli.arguments.init import ANSWERS
from harness.setup.new_files import create_files
from harness.setup.starter import TARGET_FILE, StarterOptions, from_answers, from_shipped

_ASKED = 5


def main(args: argparse.Namespace) -> int:
    given = {name: value for name in (*ANSWERS, "form") if (value := getattr(args, name)) is not None}
    # Even where none would be written: examples beside somebody's target would be sent to that target.
    _refuse_taken(TARGET_FILE)
    if args.shipped is not None:
        if given:
            raise UsageError("--from copies a target as it is, and takes no other option. Edit the copy.")
        starter = from_shipped(args.shipped)
    else:
        defaults: dict[str, Any] = {name: default for name, (_, _, default) in ANSWERS.items()}
        starter = from_answers(StarterOptions(**defaults | (given if "url" in given else _ask(given))))
    _refuse_taken(*starter.files, *(path.parent for path in starter.files if not path.parent.is_dir()))
    create_files(starter.files)
    console = Console()
    console.line(f"Wrote {', '.join(map(str, sorted(starter.files, key=str)))}. {starter.remark}".strip())
    console.line(("Next:", "bold"))
    for command in starter.commands:
        console.line(f"  {command}")
    return Exit.OK


def _refuse_taken(*paths: Path) -> None:
    if taken := next(filter(os.path.lexists, paths), None):
        raise UsageError(f"{taken}: already exists, and is never overwritten. Run `probes init` in an empty folder.")


def _ask(given: dict[str, Any]) -> dict[str, Any]:
    if not sys.stdin.isatty():
        raise UsageError("Give --url with the chat's address, or --from NAME. Questions are asked only on a terminal.")
    import readline  # noqa: F401 (it gives input() line editing)

    answers = dict(given)
    for name in (name for name in list(ANSWERS)[:_ASKED] if name not in given):
        _, meaning, default = ANSWERS[name]
        try:
            typed = input(f"{meaning[0].upper()}{meaning[1:]}{default and f' [{default}]'}: ")
        except EOFError:
            raise UsageError("\nNothing was written.") from None
        answers[name] = typed.strip() or default
    return answers
