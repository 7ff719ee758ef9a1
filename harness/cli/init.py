"""Write a target, ./probes.toml, and a first probe file in ./probes/.

Give --url for an assistant with an HTTP chat, or --from to copy a shipped
target with its probes. With neither, it asks you a few questions.
Nothing is overwritten, and nothing is sent.

examples:
  probes init --url http://127.0.0.1:8080/api/chat --reply body.answer
  probes init --from home-assistant
"""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

from harness.base.console import Console
from harness.base.errors import Exit, UsageError

# Each answer's placeholder, meaning and default. The first five are asked for on a terminal.
_ANSWERS = {
    "url": ("URL", "the chat's whole address, such as http://127.0.0.1:8080/api/chat", ""),
    "text_key": ("KEY", "the request's key for what is said; in JSON, a.b means b inside a", "text"),
    "reply": (
        "EXPRESSION",
        "where the response holds the reply; `probes doctor` suggests it if this is wrong",
        "body.reply",
    ),
    "token_env": ("NAME", "the environment variable that holds a bearer token, if one is needed", ""),
    "reset": ("PHRASE", "the reset phrase, which cancels a question that the assistant has asked", "отмена"),
    "say": ("TEXT", "what the first probe says", "привет"),
    "expect": ("TEXT", "what the first probe's reply must contain (default: any text)", ""),
    "container": ("NAME", "connect from inside this Docker container", ""),
}
_ASKED = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    names = "ag-ui, home-assistant, homesrv, llama-server, openai, ovos or sandbox"
    parser.add_argument(
        "--from", dest="shipped", metavar="NAME", help=f"copy this shipped target and its probes: {names}"
    )
    for name, (placeholder, meaning, default) in _ANSWERS.items():
        text = f"{meaning} (default: {default})" if default else meaning
        parser.add_argument(f"--{name.replace('_', '-')}", metavar=placeholder, help=text)
    parser.add_argument("--form", action="store_true", default=None, help="send a form in place of JSON")


def main(args: argparse.Namespace) -> int:
    from harness.setup.new_files import create_files
    from harness.setup.starter import TARGET_FILE, StarterOptions, from_answers, from_shipped

    given = {name: value for name in (*_ANSWERS, "form") if (value := getattr(args, name)) is not None}
    # Even where none would be written: examples beside somebody's target would be sent to that target.
    _refuse_taken(TARGET_FILE)
    if args.shipped is not None:
        if given:
            raise UsageError("--from copies a target as it is, and takes no other option. Edit the copy.")
        starter = from_shipped(args.shipped)
    else:
        defaults: dict[str, Any] = {name: default for name, (_, _, default) in _ANSWERS.items()}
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
    for name in (name for name in list(_ANSWERS)[:_ASKED] if name not in given):
        _, meaning, default = _ANSWERS[name]
        try:
            typed = input(f"{meaning[0].upper()}{meaning[1:]}{default and f' [{default}]'}: ")
        except EOFError:
            raise UsageError("\nNothing was written.") from None
        answers[name] = typed.strip() or default
    return answers
