"""A command as systemd units, or as a script with its cron line. Each of them has its own characters to escape."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from pathlib import Path

MARK = "# Written by `probes schedule`."

_DAYS_AHEAD = 3653


def service(argv: Sequence[str], variables: Mapping[str, str], folder: Path, timeout_seconds: int) -> str:
    # The program's own path is not searched for variables.
    words = [_quoted(argv[0]), *(_quoted(word.replace("$", "$$")) for word in argv[1:])]
    environment = "".join(f"Environment={_quoted(f'{name}={value}')}\n" for name, value in variables.items())
    return f"""{MARK}
[Unit]
Description=Nightly probes

[Service]
Type=oneshot
WorkingDirectory={str(folder).replace("%", "%%")}/
{environment}ExecStart={" ".join(words)}
# A oneshot has no time limit of its own, and one hang would stop every later night.
TimeoutStartSec={timeout_seconds}
# Only the runner gets SIGTERM, so that its links stay open for the last reset.
KillMode=mixed
"""


def timer(at: time, today: date) -> str:
    late = "".join(f"OnCalendar={moment}\n" for moment in _after_skipped_times(at, today))
    if late:
        late = f"# On these nights the clocks jump over {at:%H:%M}, and systemd would leave the run out.\n{late}"
    return f"""{MARK}
[Unit]
Description=Nightly probes

[Timer]
OnCalendar=*-*-* {at:%H:%M}:00
{late}# A missed night runs at the next boot, and waits there for the stack to come up.
Persistent=true

[Install]
WantedBy=timers.target
"""


def script(argv: Sequence[str], variables: Mapping[str, str], folder: Path) -> str:
    """Cron takes a command of under 1,000 bytes, so its line only names this script."""
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
    return f"{MARK}\n{exports}cd {shlex.quote(str(folder))} && exec {shlex.join(argv)}\n"


def cron_line(script_path: Path, at: time) -> str:
    # To cron a backslash escapes a % or a backslash. Empty quotes after each of the path's own keep them apart.
    word = shlex.quote(str(script_path)).replace("\\", "\\''").replace("%", "\\%")
    return f"{at.minute} {at.hour} * * * /bin/sh {word}"


def _after_skipped_times(at: time, today: date) -> Iterator[datetime]:
    """A local time that does not exist comes back from a timestamp as late as the clocks have jumped."""
    for days in range(_DAYS_AHEAD):
        wanted = datetime.combine(today + timedelta(days), at)
        if (shown := datetime.fromtimestamp(wanted.timestamp())) != wanted:
            yield shown


def _quoted(word: str) -> str:
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'
