"""One JSON message out and one back, over a socket or a held program."""

import math

from harness.target.definition import Link
from harness.target.links.dialer import Connection, Dialer, HeldProgram
from harness.target.links.framing import LengthPrefixed, Lines
from harness.target.links.messages import Answer, Carrier, Request
from harness.target.links.streams import Endpoint, Stream, remaining


class FramedCarrier(Carrier):
    def __init__(self, link: Link, dialer: Dialer) -> None:
        endpoint = Endpoint(path=link.socket or "", argv=tuple(link.command or ()))
        self._framing = Lines if link.framing == "lines" else LengthPrefixed
        # A session may live on the connection, so it is held until the stack is seen to close one.
        self.connection = (HeldProgram if link.command else Connection)(
            dialer.name(endpoint), lambda deadline: dialer.open(endpoint, deadline), idle_limit=math.inf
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
            return message, not frames.unread

        return Answer(0, self.connection.exchange(talk, deadline, is_read=is_read).decode(errors="replace"), {})

    def describe(self, request: Request) -> str:
        return f"{(request.json or b'').decode()} to {self.connection.name}"
