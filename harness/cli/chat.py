"""What `probes chat` does."""

import argparse
import io
import json
import sys
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from harness.base import limits
from harness.base.console import Console
from harness.base.errors import Exit, HarnessError, UsageError
from harness.base.text import one_line, plural
from harness.cli.shared import sandbox_notices
from harness.journal.records import MASK, Shape
from harness.runner.signals import Tidying
from harness.setup.chat import TypedChat
from harness.setup.new_files import create_files
from harness.setup.saving import as_probe, what_is_unchecked, why_it_needs_consent
from harness.target.loading import choose_target
from harness.target.opening import open_target
from harness.target.stack import Stack, require_chat


def main(args: argparse.Namespace) -> int:
    notes = Console(sys.stderr)
    path = choose_target(args.target)
    with open_target(path, args.defect) as target, Stack(target) as stack:
        require_chat(target)
        if args.save:
            # Now is the time to learn that it cannot be written, not after the conversation.
            create_files({args.save: ""})
            args.save.unlink()
        with sandbox_notices(notes, on_sandbox=path is None):
            talk = TypedChat(stack, Console(), echo=not sys.stdin.isatty())
            try:
                talk.hold(
                    _typed(notes, target.name),
                    nonce_mark=args.nonce,
                    wait_seconds=min(args.wait, limits.WAIT_SECONDS),
                    wait_lock=args.wait_lock,
                )
            finally:
                with Tidying():
                    if args.save:
                        _save(talk, args.save, stack.shape, notes)
    return Exit.OK


def _typed(notes: Console, target: str) -> Iterator[str]:
    on_terminal = sys.stdin.isatty()
    if on_terminal:
        import readline  # noqa: F401 (it gives input() line editing)

        notes.line((f"Talking to {target}. What you say really happens. Ctrl-D ends.", "dim"))
    elif isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(newline=None)
    while True:
        try:
            line = input("> " if on_terminal else "").removeprefix("\ufeff")
        except EOFError:
            if on_terminal:
                notes.line()
            return
        if "\ufffd" in line:
            raise HarnessError("Stopped: a line of the input is not UTF-8, and was not sent.")
        if line.strip():
            yield line


def _save(talk: TypedChat, path: Path, shape: Shape, notes: Console) -> None:
    if not talk.turns:
        notes.line((f"No turn was completed, so {path} was not written.", "yellow"))
        return
    # The turns after it go too: without it, a `да` could confirm something else.
    turns = list(takewhile(lambda turn: MASK not in turn.say, talk.turns))
    refusal = (
        f"Turn {len(turns) + 1} holds a secret, which is never written to a file, "
        f'and a probe would say "{MASK}" in its place.'
    )
    if not turns:
        raise HarnessError(f"{refusal} {path} was not written.")
    probe = as_probe("-".join(one_line(path.stem).split()) or "chat", turns, shape, talk.nonce)
    text = json.dumps({"probes": [probe]}, ensure_ascii=False, indent=2) + "\n"
    try:
        create_files({path: text})
    except UsageError as error:
        Console().line(text)
        raise HarnessError(f"{error} The probe is printed above instead.") from None
    notes.line(f"Saved {plural(len(turns), 'turn')} to {path}. Read it: a wrong outcome is saved as the expected one.")
    for number, turn in enumerate(probe["turns"], 1):
        if gap := what_is_unchecked(turn):
            notes.line((f'Turn {number}: {gap}. Add the words that it must hold as "reply".', "yellow"))
    if reason := why_it_needs_consent(turns, shape):
        notes.line((f'It {reason}, so it is marked "acts" and needs --allow-acts.', "yellow"))
    if stores := ", ".join(dict.fromkeys(left.store for left in talk.left_behind)):
        notes.line((f'It leaves changes behind in {stores}. Give it "cleanup" turns that undo them.', "yellow"))
    if len(turns) < len(talk.turns):
        raise HarnessError(f"{refusal} Only the turns before it were saved.")
