"""Wall time and peak memory of whole processes."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from statistics import median
from typing import NamedTuple

from tests.support.cli import ROOT, environment

# The commands of an ordinary install. Development tools in the same environment would slow both sides' imports.
BIN = Path(os.environ.get("BENCH_BIN", ROOT / ".venv/bench/bin"))

_ORDINARY = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONUNBUFFERED": ""}

# A child starts with its parent's peak memory, so the parent that measures must be small.
_STOPWATCH = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as out:
    print(time.perf_counter() - began, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status), file=out)
"""


class Cost(NamedTuple):
    seconds: float
    mib: float

    def __str__(self):
        return (
            f"{self.seconds:.3f} s, {self.mib:.0f} MiB"
            if self.seconds < 1
            else f"{self.seconds:.2f} s, {self.mib:.0f} MiB"
        )


def once(argv, folder, *, env=None, expect=0, stdin=subprocess.DEVNULL):
    with (folder / "output.log").open("w") as log:
        stopwatch = [sys.executable, "-S", "-c", _STOPWATCH, folder / "cost", *map(str, argv)]
        subprocess.run(
            stopwatch,
            cwd=folder,
            env=environment(_ORDINARY | (env or {})),
            stdin=stdin,
            stdout=log,
            stderr=log,
            check=True,
        )
    seconds, mib, code = map(float, (folder / "cost").read_text().split())
    if code != expect:
        sys.exit(f"{argv} gave exit {code:g}:\n{(folder / 'output.log').read_text()[-2000:]}")
    return Cost(seconds, mib)


def alternate(contenders, rounds):
    """Takes each in turn, round after round, so that a slow spell of the machine falls on all alike."""
    costs = [[run() for run in contenders.values()] for _ in range(rounds)]
    medians = (Cost(*map(median, zip(*one, strict=True))) for one in zip(*costs, strict=True))
    return dict(zip(contenders, medians, strict=True))


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="bench-") as name:
        yield Path(name)


@contextmanager
def server(script, *args):
    """Gives its port."""
    with subprocess.Popen(
        [sys.executable, ROOT / "bench" / script, *map(str, args)], stdout=subprocess.PIPE
    ) as process:
        try:
            yield int(process.stdout.readline())
        finally:
            process.kill()


def echo_server(*args):
    return server("echo.py", *args)


def echo_target(port):
    return (
        f'evidence = "live"\nsettle = 0\n[links.web]\nurl = "http://127.0.0.1:{port}"\n'
        '[chat]\nlink = "web"\npath = "/chat"\njson = { text = "{{say}}" }\nreply = "body.reply"\n'
    )


def print_table(heading, rows):
    for row in chain([heading, ["---"] * len(heading)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
