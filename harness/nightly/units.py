"""A command as systemd units or as a cron line. Each of them has its own characters to escape."""

import shlex
from collections.abc import Sequence
from datetime import time
from pathlib import Path

MARK = "# Written by `probes schedule`."


def service(argv: Sequence[str], folder: Path, timeout_seconds: int) -> str:
    # The program's own path is not searched for variables.
    words = [_quoted(argv[0]), *(_quoted(word.replace("$", "$$")) for word in argv[1:])]
    return f"""{MARK}
[Unit]
Description=Nightly probes

[Service]
Type=oneshot
WorkingDirectory={str(folder).replace("%", "%%")}/
ExecStart={" ".join(words)}
# A oneshot has no time limit of its own, and one hang would stop every later night.
TimeoutStartSec={timeout_seconds}
# Only the runner gets SIGTERM, so that its links stay open for the last reset.
KillMode=mixed
"""


def timer(at: time) -> str:
    return f"""{MARK}
[Unit]
Description=Nightly probes

[Timer]
OnCalendar=*-*-* {at:%H:%M}:00
# A missed night runs at the next boot, and waits there for the stack to come up.
Persistent=true

[Install]
WantedBy=timers.target
"""


def cron_line(argv: Sequence[str], folder: Path, at: time) -> str:
    command = f"cd {shlex.quote(str(folder))} && {shlex.join(argv)}"
    return f"{at.minute} {at.hour} * * * " + command.replace("%", "\\%")


def _quoted(word: str) -> str:
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'
