"""The host's side of relay.pl: many connections over one exec, each of which may be on a thread of its own."""

import itertools
import threading
from collections import deque
from contextlib import closing, suppress
from time import monotonic

from harness.base import limits
from harness.base.errors import CallError
from harness.links.framing import Tagged
from harness.links.streams import Endpoint, Program, remaining, too_large

_HELLO, _OPEN, _FAILED, _DATA, _STDERR, _END_INPUT, _CLOSE, _CLOSED = b"HOFDSECX"
_TAGS = 256
_NUMBERS = 2**24
_GRACE_SECONDS = 1


class Relay:
    def __init__(self, process: Program) -> None:
        self.connections: dict[int, Relayed] = {}
        self._process = process
        self._frames = Tagged()
        self._numbers = itertools.count()
        self._broken = False
        # Of the connections that wait, one reads for all.
        self._arrival = threading.Condition()
        self._is_being_read = False

    def greets(self, deadline: float) -> bool:
        self._process.send(Tagged.wrap(_HELLO), deadline)
        return self._frames.next(self._process, deadline) == (_HELLO, b"")

    def open(self, endpoint: Endpoint, deadline: float) -> Program:
        if endpoint.argv:
            words = ["program", *endpoint.argv]
        else:
            words = ["unix", endpoint.path] if endpoint.path else ["tcp", endpoint.host, str(endpoint.port)]
        number = next(self._numbers) % _NUMBERS
        connection = self.connections[number] = Relayed(self, number)
        try:
            self.write(_OPEN, number, "".join(f"{word}\0" for word in words).encode(), deadline)
            tag, payload = connection.take(deadline)
            if tag == _FAILED:
                raise OSError(int.from_bytes(payload[:1]), payload[1:].decode(errors="replace"))
        except BaseException:
            connection.close()
            raise
        return connection

    def is_alive(self) -> bool:
        try:
            self.wait_for(deque(), 0)
        except (OSError, CallError) as error:
            return isinstance(error, TimeoutError)
        return True

    def write(self, tag: int, number: int, payload: bytes, deadline: float) -> None:
        remaining(deadline)
        try:
            self._process.send(Tagged.wrap(tag + _TAGS * number, payload), deadline)
        except BaseException:
            # Half a message may have left.
            self._broken = True
            raise

    def wait_for(self, unread: deque[tuple[int, bytes]], deadline: float) -> None:
        """Until it holds a message. It looks even when the deadline has passed, behind those of others too."""
        last_look = max(deadline, monotonic() + _GRACE_SECONDS)
        while True:
            with self._arrival:
                while self._is_being_read and not unread:
                    self._arrival.wait(remaining(deadline))
                if unread:
                    return
                remaining(last_look)
                self._is_being_read = True
            try:
                self._read_one(deadline)
            finally:
                with self._arrival:
                    self._is_being_read = False
                    self._arrival.notify_all()

    def close(self) -> None:
        """Waits for the relay to end, so that nothing of ours still runs when the command returns."""
        with closing(self._process), suppress(OSError, CallError):
            deadline = monotonic() + _GRACE_SECONDS
            self._process.end_input(deadline)
            self.wait_for(deque(), deadline)
        self._broken = True

    def _read_one(self, deadline: float) -> None:
        if self._broken or (frame := self._frames.next(self._process, deadline)) is None:
            self._broken = True
            raise ConnectionResetError("the container stopped or restarted")
        number, tag = divmod(frame[0], _TAGS)
        if connection := self.connections.get(number):
            connection.deliver(tag, frame[1])


class Relayed(Program):
    def __init__(self, relay: Relay, number: int) -> None:
        self._relay = relay
        self._number = number
        self._unread: deque[tuple[int, bytes]] = deque()
        # Each is counted by one thread only.
        self._bytes_delivered = self._bytes_taken = 0
        self._is_flooded = False
        self._exit_code: int | None = None

    def deliver(self, tag: int, payload: bytes) -> None:
        """Reading for another connection, the relay cannot hold this one's sender back."""
        self._bytes_delivered += len(payload)
        self._unread.append((tag, payload))
        if self._bytes_delivered - self._bytes_taken > limits.RESPONSE_BYTES:
            self._is_flooded = True
            self.close()

    def take(self, deadline: float) -> tuple[int, bytes]:
        self._relay.wait_for(self._unread, deadline)
        if self._is_flooded:
            raise too_large("what came unread")
        tag, payload = self._unread.popleft()
        self._bytes_taken += len(payload)
        return tag, payload

    def send(self, data: bytes, deadline: float) -> None:
        self._relay.write(_DATA, self._number, data, deadline)

    def receive(self, deadline: float) -> bytes:
        while self._exit_code is None:
            tag, payload = self.take(deadline)
            if tag == _DATA and payload:
                return payload
            if tag == _CLOSED:
                self._exit_code = int.from_bytes(payload[:1])
            else:
                self.keep_stderr(payload if tag == _STDERR else b"", deadline)
        return b""

    def end_input(self, deadline: float) -> None:
        self._relay.write(_END_INPUT, self._number, b"", deadline)

    def exit_code(self, deadline: float) -> int:
        assert self._exit_code is not None
        return self._exit_code

    def close(self) -> None:
        if self._relay.connections.pop(self._number, None) and self._exit_code is None:
            with suppress(OSError):
                self._relay.write(_CLOSE, self._number, b"", monotonic() + _GRACE_SECONDS)
