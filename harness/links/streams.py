"""The one seam for I/O: a stream of bytes with deadlines. Streams raise OSError and TimeoutError."""

import math
import select
import socket
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic, sleep
from typing import Protocol

from harness.base import limits
from harness.base.errors import CallError

# From 128 KiB, the C library asks the system for each buffer anew.
CHUNK_BYTES = 64 * 1024
_STDERR_BYTES = 2000
# A machine that is off answers nothing at all, and `timeout` is sized for a slow reply.
_CONNECT_SECONDS = 5


@dataclass(frozen=True)
class Endpoint:
    """A TCP port, a Unix socket or a program."""

    host: str = ""
    port: int = 0
    path: str = ""
    argv: tuple[str, ...] = ()

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return self.argv[0] if self.argv else self.path or f"{host}:{self.port}"


class Source(Protocol):
    def receive(self, deadline: float) -> bytes: ...


class Stream(ABC):
    # The end of what a program wrote there.
    stderr = b""

    @abstractmethod
    def send(self, data: bytes, deadline: float) -> None: ...

    @abstractmethod
    def receive(self, deadline: float) -> bytes:
        """Some bytes, or none at the end of the stream."""

    @abstractmethod
    def close(self) -> None: ...

    def peek(self, seconds: float) -> bytes | None:
        """None while it is open and silent. Otherwise what came unasked, or no bytes if it has closed."""
        try:
            return self.receive(monotonic() + seconds)
        except TimeoutError:
            return None
        except OSError:
            return b""


class Program(Stream):
    """A stream to a program's standard input and output."""

    @abstractmethod
    def end_input(self, deadline: float) -> None: ...

    @abstractmethod
    def exit_code(self, deadline: float) -> int:
        """Call it after the end of the stream."""

    def keep_stderr(self, data: bytes, deadline: float = math.inf) -> None:
        self.stderr = (self.stderr + data)[-_STDERR_BYTES:]
        remaining(deadline)


class SocketStream(Stream):
    def __init__(self, connected: socket.socket) -> None:
        self.socket = connected

    @classmethod
    def connect(cls, endpoint: Endpoint, deadline: float) -> "SocketStream":
        if not endpoint.path:
            connected = socket.create_connection(
                (endpoint.host, endpoint.port), min(remaining(deadline), _CONNECT_SECONDS)
            )
            connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return cls(connected)
        connected = socket.socket(socket.AF_UNIX)
        try:
            connected.settimeout(remaining(deadline))
            connected.connect(endpoint.path)
        except BaseException:
            connected.close()
            raise
        return cls(connected)

    def send(self, data: bytes, deadline: float) -> None:
        self.socket.settimeout(remaining(deadline))
        self.socket.sendall(data)

    def receive(self, deadline: float) -> bytes:
        if not readable([self.socket.fileno()], deadline):
            raise TimeoutError
        return self.socket.recv(CHUNK_BYTES)

    def close(self) -> None:
        self.socket.close()


def remaining(deadline: float) -> float:
    seconds = deadline - monotonic()
    if seconds <= 0:
        raise TimeoutError
    return seconds


def too_large(what: str) -> CallError:
    return CallError(f"{what} is past the limit of {limits.RESPONSE_BYTES // limits.MIB} MiB")


def read_all(receive: Callable[[float], bytes], deadline: float, what: str) -> bytes:
    whole = bytearray()
    while data := receive(deadline):
        whole += data
        remaining(deadline)
        if len(whole) > limits.RESPONSE_BYTES:
            raise too_large(what)
    return bytes(whole)


def wait_for(exit_code: Callable[[], int | None], deadline: float, pause: Callable[[float], None] = sleep) -> int:
    if (code := exit_code()) is None:
        from tenacity import Retrying, retry_if_result, wait_exponential

        waits, is_running = wait_exponential(0.001, max=0.01), retry_if_result(lambda code: code is None)
        code = Retrying(pause, lambda _: not remaining(deadline), waits, is_running)(exit_code)
    assert code is not None
    return code


def readable(descriptors: list[int], deadline: float, *, writable: int | None = None) -> list[int]:
    """Waits for any of them. It looks once even when the deadline has passed."""
    poll = select.poll()
    for descriptor in descriptors:
        poll.register(descriptor, select.POLLIN)
    if writable is not None:
        poll.register(writable, select.POLLOUT)
    return [descriptor for descriptor, _ in poll.poll(max(0, int((deadline - monotonic()) * 1000 + 0.9)))]
