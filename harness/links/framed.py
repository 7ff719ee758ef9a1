"""One JSON message out and one back, over a socket or a held program."""

from contextlib import suppress
from functools import partial
from time import monotonic

from harness.base.errors import StrayMessage
from harness.links.definition import Link
from harness.links.dialer import Connection, Dialer
from harness.links.framing import LengthPrefixed, Lines
from harness.links.messages import Answer, Carrier, Request
from harness.links.streams import Endpoint, Stream

# If a message answers an earlier request, the right answer follows it, and takes about as long again.
_WATCH_FACTOR = 1.5
_WATCH_SECONDS = 0.005


class FramedCarrier(Carrier):
    def __init__(self, link: Link, dialer: Dialer) -> None:
        endpoint = Endpoint(path=link.socket or "", argv=tuple(link.command or ()))
        self._framing = Lines if link.framing == "lines" else LengthPrefixed
        # Unless it is held, each call gets a connection of its own, which no stray message of another can reach.
        self._held = bool(link.command) or link.hold
        self.connection = Connection(dialer.name(endpoint), partial(dialer.open, endpoint), held=self._held)

    def exchange(self, request: Request, deadline: float, *, is_read: bool) -> Answer:
        def talk(stream: Stream) -> tuple[Answer, bool]:
            frames = self._framing()
            stream.send(frames.wrap(request.json or b""), deadline)
            if (message := frames.next(stream, deadline)) is None:
                raise ConnectionResetError("it closed before a whole message came")
            seconds, second = monotonic() - self.connection.sent_at, None
            if self._held:
                with suppress(OSError):
                    second = frames.next(stream, min(deadline, monotonic() + seconds * _WATCH_FACTOR + _WATCH_SECONDS))
            if second is not None or frames.unread.strip():
                raise StrayMessage(f"{self.connection.name} sent more than one message for one request")
            self.connection.sent_at = monotonic() - seconds  # The watch is no part of the stack's time.
            return Answer(0, message.decode(errors="replace"), {}), self._held

        return self.connection.exchange(talk, deadline, is_read=is_read)

    def describe(self, request: Request) -> str:
        return f"{(request.json or b'').decode()} to {self.connection.name}"
