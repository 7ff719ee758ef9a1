"""Talk to the assistant, and see each reply with what changed in the stores.

What you type really happens: it can switch a device or delete a row.
Type a line at a time, or pipe the lines in. Ctrl-D ends the chat.
The conversation is reset before and after. At the end, each store's `remove`
call deletes the rows that hold the nonce.

examples:
  probes chat
  echo 'запиши: краска @' | probes chat --nonce @ --save probes_note.json
"""

import argparse
from pathlib import Path

from harness.cli.arguments import options
from harness.sandbox.options import add_defects


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_target(parser)
    parser.add_argument("--save", type=Path, metavar="FILE", help="write the conversation to this new file, as a probe")
    parser.add_argument(
        "--nonce",
        default="",
        metavar="MARK",
        help="send the nonce, a made-up word that marks this chat's rows, wherever you type MARK, such as @",
    )
    parser.add_argument(
        "--wait",
        type=options.seconds,
        default=0,
        metavar="SECONDS",
        help="after each reply, wait this long for late writes, on top of the target's `settle` (default: 0)",
    )
    options.add_wait_lock(parser)
    add_defects(parser)
