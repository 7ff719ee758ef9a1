"""One JSON message out and one back, over a socket or a held program."""

import math

from harness.base.errors import CallError
from harness.links.definition import Link
from harness.links.dialer import Connection, Dialer, HeldConnection
from harness.links.framing import LengthPrefixed, Lines
from harness.links.messages import Answer, Carrier, Request
from harness.links.streams import Endpoint, Stream, remaining


class FramedCarrier(Carrier):
    def __init__(self, link: Link, dialer: Dialer) -> None:
        endpoint = Endpoint(path=link.socket or "", argv=tuple(link.command or ()))
        self._framing = Lines if link.framing == "lines" else LengthPrefixed
        self._is_program = bool(link.command)
        self._held = self._is_program or link.hold
        # Unless it is held, each turn gets a connection of its own, which no stray message of another can reach.
        self.connection = (HeldConnection if self._held else Connection)(
            dialer.name(endpoint),
            lambda deadline: dialer.open(endpoint, deadline),
            idle_limit=math.inf if self._held else 0,
        )

    def exchange(self, request: Request, deadline: float, *, is_read: bool) -> Answer:
        def talk(stream: Stream) -> tuple[bytes, bool]:
            frames = self._framing()
            stream.send(frames.wrap(request.json or b""), deadline)
            while (message := frames.pop()) is None:
                remaining(deadline)
                data = stream.receive(deadline)
                if not data:
                    raise ConnectionResetError("it closed before a whole message came")
                frames.feed(data)
            if frames.unread.strip():
                raise CallError(f"{self.connection.name} sent more than one message for one request")
            return message, is_read or self._held

        # A program has no idle limit to race against, so it is always used again.
        message = self.connection.exchange(talk, deadline, is_read=is_read or self._is_program)
        return Answer(0, message.decode(errors="replace"), {})

    def describe(self, request: Request) -> str:
        return f"{(request.json or b'').decode()} to {self.connection.name}"
