"""Runs the installed commands as a user would."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent


def environment(extra=None):
    """Without the variables that would point a command at somebody's real stack or engine."""
    dropped = ("PROBES_", "DOCKER_", "PYTEST_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    return kept | {"DOCKER_HOST": "unix:///nonexistent/docker.sock"} | (extra or {})


def command(program, *args, cwd, env=None, stdin=None, timeout=120):
    return subprocess.run(
        [BIN / program, *map(str, args)],
        cwd=cwd,
        env=environment(env),
        input=stdin or "",
        capture_output=True,
        encoding="utf-8",
        timeout=timeout,
    )


@contextmanager
def started(program, *args, cwd, env=None, **options):
    """A command in the background. It is ended on the way out."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    argv = [BIN / program, *map(str, args)]
    with subprocess.Popen(argv, cwd=cwd, env=environment(env), encoding="utf-8", **pipes) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def sandbox(target, *args):
    """A sandbox that outlives one command. Gives the path of its target file."""
    with started("probes", "sandbox", "--write-target", target, *args, cwd=target.parent) as process:
        assert process.stdout.readline(), process.stderr.read()
        yield target


def records(path, kind=None):
    lines = [json.loads(line) for line in Path(path).read_bytes().split(b"\n") if line]
    return [line for line in lines if kind in (None, line["type"])]


def statuses(path):
    return {record["id"]: record["status"] for record in records(path, "probe")}


def write_json(path, value):
    path.write_text(json.dumps(value, ensure_ascii=False, indent=1), encoding="utf-8")
    return path


def until(condition, seconds=20):
    give_up = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < give_up, "the condition never held"
        time.sleep(0.01)
    return result
