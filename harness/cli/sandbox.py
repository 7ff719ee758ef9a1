"""What `probes sandbox` does."""

import argparse
import sys
from pathlib import Path

from harness.base.console import Console
from harness.base.errors import Exit
from harness.base.files import SANDBOX_FILE, refuse_existing, replace_file
from harness.base.text import as_json
from harness.sandbox.server import serve


def main(args: argparse.Namespace) -> int:
    target: Path | None = args.write_target
    if target:
        refuse_existing(target)

    def announce(url: str, socket: str) -> None:
        if target:
            template = SANDBOX_FILE.read_text("utf-8").partition("\n")[2]
            filled = template.replace('"${SANDBOX_URL}"', as_json(url)).replace('"${SANDBOX_SOCKET}"', as_json(socket))
            replace_file(target, filled)
            Console(sys.stderr).line(f"The sandbox is up. Use it with --target {target}")
        print(as_json({"url": url, "socket": socket}), flush=True)

    try:
        serve(args, announce)
    finally:
        if target:
            target.unlink(missing_ok=True)
    return Exit.OK
