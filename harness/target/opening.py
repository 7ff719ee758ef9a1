"""Opens the target that a command chose. For the sandbox, that means starting one."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import orjson

from harness.base.errors import HarnessError, UsageError
from harness.base.files import SANDBOX_FILE, SHIPPED
from harness.target.loading import Target, load_target

SANDBOX_NOTICE = "This is the built-in sandbox: scripted evidence, which says nothing about a deployed assistant."


@contextmanager
def open_target(path: Path | None, defects: Sequence[str] = ()) -> Iterator[Target]:
    if path is not None:
        if defects:
            raise UsageError(f"--defect works only on the sandbox, and the target is {path}. Add --target sandbox.")
        yield load_target(path)
        return
    import subprocess

    # -S and -E keep start-up short; the sandbox needs only the standard library.
    command = [sys.executable, "-S", "-E", "-m", "harness.sandbox", "--exit-with-stdin"]
    command += [f"--defect={name}" for name in defects]
    # A session of its own keeps Ctrl-C from it, so the last reset still finds it.
    with subprocess.Popen(
        command, cwd=SHIPPED.parent, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
    ) as sandbox:
        assert sandbox.stdout
        ready = sandbox.stdout.readline()
        if not ready:
            raise HarnessError("The sandbox did not start. Run `probes sandbox` to see why.")
        addresses = orjson.loads(ready)
        yield sandbox_target(addresses["url"], addresses["socket"])


def sandbox_target(url: str, socket: str) -> Target:
    return load_target(SANDBOX_FILE, {"SANDBOX_URL": url, "SANDBOX_SOCKET": socket})


def peek_target(path: Path | None) -> Target:
    """The target as a definition only. Nothing is started, and the sandbox's addresses lead nowhere."""
    return sandbox_target("http://sandbox.invalid", "/sandbox.invalid") if path is None else load_target(path)
