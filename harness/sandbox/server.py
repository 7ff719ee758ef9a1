"""Start the sandbox, run its poller, and clean up when told to stop."""

import argparse
import os
import selectors
import signal
import socket
import sqlite3
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from socketserver import BaseRequestHandler, ThreadingTCPServer
from typing import Any

from harness.sandbox.assistant import RuleAssistant
from harness.sandbox.stores import Stores
from harness.sandbox.wire import HttpHandler, IpcHandler, Service


class Listener(ThreadingTCPServer):
    """Listens on a TCP address, or on a Unix socket when the address is a path."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, address: Any, handler: type[BaseRequestHandler], service: Service) -> None:
        self.address_family = socket.AF_UNIX if isinstance(address, str) else socket.AF_INET
        self.service = service
        try:
            super().__init__(address, handler)
        except OSError as error:
            raise OSError(f"cannot listen on {address}: {error}. Choose another --port or --socket") from error

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a client may leave at any time
            super().handle_error(request, client_address)


def serve(args: argparse.Namespace, on_ready: Callable[[str, str], None]) -> None:
    """Serve on the main thread until SIGINT, SIGTERM or, if asked, the end of stdin.

    Calls `on_ready(url, socket_path)` once both listen. Raises OSError when it cannot start.
    """
    with ExitStack() as stack:
        stop = _stop_on_signals(stack)
        scratch = "" if args.data and args.socket else stack.enter_context(_short_temporary_folder())
        stores = _open_stores(Path(args.data or scratch))
        stack.callback(stores.close)
        service = Service(RuleAssistant(stores, frozenset(args.defect), reword=args.reword), args.delay)
        # Never released: a turn in flight finishes first, and none starts on closed stores.
        stack.callback(service.lock.acquire)

        path = Path(args.socket or Path(scratch, "ipc.sock")).absolute()
        _remove_if_abandoned(path)
        web = stack.enter_context(Listener(("127.0.0.1", args.port), HttpHandler, service))
        ipc = stack.enter_context(Listener(str(path), IpcHandler, service))
        stack.callback(path.unlink, missing_ok=True)

        # Not epoll, which refuses a stdin that is a file or /dev/null.
        selector = stack.enter_context(selectors.PollSelector())
        for source in [web, ipc, stop, *([sys.stdin] if args.exit_with_stdin else [])]:
            selector.register(source, selectors.EVENT_READ)

        def poll() -> None:
            with service.lock:
                stores.add("facts", f"нагрузка сервера {os.getloadavg()[0]:.2f}", source="poller")

        if args.poll_every:
            poll()
        on_ready(f"http://127.0.0.1:{web.server_address[1]}", str(path))
        _run(selector, poll, args.poll_every)


def _run(selector: selectors.BaseSelector, poll: Callable[[], None], every_seconds: float) -> None:
    due = time.monotonic() + every_seconds
    while True:
        for key, _ in selector.select(due - time.monotonic() if every_seconds else None):
            if isinstance(key.fileobj, Listener):
                key.fileobj.handle_request()
            elif key.fileobj is not sys.stdin or not os.read(key.fd, 4096):
                return
        if every_seconds and time.monotonic() >= due:
            poll()
            due = time.monotonic() + every_seconds


def _stop_on_signals(stack: ExitStack) -> socket.socket:
    """A socket that turns readable on SIGINT or SIGTERM, whichever thread receives it."""
    stop, trigger = map(stack.enter_context, socket.socketpair())
    trigger.setblocking(False)
    stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(trigger.fileno()))
    for number in (signal.SIGINT, signal.SIGTERM):
        stack.callback(signal.signal, number, signal.signal(number, lambda *_: None))
    return stop


def _short_temporary_folder() -> tempfile.TemporaryDirectory[str]:
    # A Unix socket's whole path must fit in about 100 bytes.
    fits = len(os.fsencode(tempfile.gettempdir())) < 70
    return tempfile.TemporaryDirectory(prefix="sandbox-", dir=None if fits else "/tmp")


def _open_stores(folder: Path) -> Stores:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return Stores(folder)
    except (OSError, sqlite3.Error) as error:
        raise OSError(f"cannot keep stores in {folder}: {error}. Choose another --data") from error


def _remove_if_abandoned(path: Path) -> None:
    """Remove the socket of a sandbox that was killed. Anything else there makes the bind fail."""
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as client:
            try:
                client.connect(str(path))
            except ConnectionRefusedError:
                path.unlink()
