"""Keeps two runs on this machine from talking into one conversation at once."""

import fcntl
import hashlib
import os
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit

from harness.base.errors import HarnessError
from harness.base.text import one_line
from harness.base.waiting import keep_trying
from harness.target.loading import Target
from harness.target.stack import require_chat

# Not TMPDIR or XDG_RUNTIME_DIR: cron, a shell and another user must all agree on the place.
_FOLDER = Path("/tmp")
_RETRY_SECONDS = 0.05


class Busy(HarnessError):
    pass


def needs_lock(target: Target) -> bool:
    """Runs with conversations of their own would still move each other's stores."""
    return target.file.conversation == "shared" or bool(target.file.stores)


def address(target: Target) -> str:
    """The same for any two target files that reach the chat in the same place."""
    link = target.file.links[require_chat(target).link]
    if link.socket:
        place = link.socket if link.container else str(Path(link.socket).resolve())
    elif link.url:
        url = urlsplit(link.url)
        place = f"{_host(url.hostname or '', resolve=not (link.container or link.proxy))}"
        place += f":{url.port or (443 if url.scheme in ('https', 'wss') else 80)}"
    else:
        place = " ".join(link.command or ())
    return f"{link.container or ''}|{place}"


@contextmanager
def conversation_lock(target: Target, wait_seconds: float = 0) -> Iterator[None]:
    if not needs_lock(target):
        yield
        return
    with named_lock(address(target), "conversation", target, wait_seconds):
        yield


@contextmanager
def named_lock(name: str, what: str, target: Target, wait_seconds: float) -> Iterator[None]:
    """The system drops the lock when its holder dies, however it dies."""
    path = _FOLDER / f"probe-harness-{hashlib.sha256(name.encode()).hexdigest()[:16]}.lock"
    give_up = time.monotonic() + wait_seconds
    held: int | str = ""

    def take() -> float | None:
        nonlocal held
        held = _try_lock(path)
        return _RETRY_SECONDS if isinstance(held, str) and time.monotonic() < give_up else None

    keep_trying(take)
    if isinstance(held, str):
        raise Busy(f"another run holds this {what}: {held}. Nothing was sent; --wait-lock SECONDS waits.")
    try:
        since = f"{datetime.now():%Y-%m-%d %H:%M:%S}"
        with suppress(OSError):
            os.ftruncate(held, 0)
            os.write(
                held,
                f"{Path(sys.argv[0]).name}, pid {os.getpid()}, target {target.name}, since {since}".encode(),
            )
        yield
    finally:
        with suppress(OSError):
            path.unlink()
        os.close(held)


def _try_lock(path: Path) -> int | str:
    """The locked descriptor, or who holds the lock."""
    while True:
        try:
            try:
                descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL)
                os.fchmod(descriptor, 0o666)
            except FileExistsError:
                # Linux refuses O_CREAT on another user's file in /tmp, even to root.
                descriptor = os.open(path, os.O_RDWR | os.O_NOFOLLOW)
        except OSError as error:
            if isinstance(error, FileNotFoundError) and path.parent.exists():
                continue
            raise HarnessError(f"{path}: cannot take the lock: {error.strerror}.") from None
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            holder = one_line(os.read(descriptor, 300).decode(errors="replace"))
            os.close(descriptor)
            return holder or "one that has just started"
        # The last holder may have removed the file between our open and our lock.
        if os.fstat(descriptor).st_nlink:
            return descriptor
        os.close(descriptor)


def _host(name: str, *, resolve: bool) -> str:
    addresses = [name]
    if resolve and name != "localhost":
        with suppress(OSError, UnicodeError):
            addresses = sorted(str(found[4][0]) for found in socket.getaddrinfo(name, None, type=socket.SOCK_STREAM))
    is_local = any(found in ("localhost", "::1", "0.0.0.0", "127.0.0.1", "127.0.1.1") for found in addresses)
    return "localhost" if is_local else addresses[0]
