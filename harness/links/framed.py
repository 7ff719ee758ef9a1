"""JSON messages over a socket or a held program."""

from contextlib import suppress
from time import monotonic

from harness.base.errors import StrayMessage
from harness.links.definition import Link
from harness.links.dialer import Connection, Dialer
from harness.links.framing import LengthPrefixed, Lines
from harness.links.inbox import Channel
from harness.links.messages import Answer, Carrier, Reader, Request
from harness.links.streams import Endpoint

# If a message answers an earlier request, the right answer follows it, and takes about as long again.
_WATCH_FACTOR = 1.5
_WATCH_SECONDS = 0.005


class FramedCarrier(Carrier):
    def __init__(self, link: Link, dialer: Dialer) -> None:
        endpoint = Endpoint(path=link.socket or "", argv=tuple(link.command or ()))
        self._framing = framing = Lines if link.framing == "lines" else LengthPrefixed
        # Unless it is held, each call gets a connection of its own, which no stray message of another can reach.
        self._held = link.is_held
        self.connection = Connection(
            dialer.name(endpoint),
            lambda deadline: Channel(dialer.open(endpoint, deadline), framing(), framing.wrap),
            held=self._held,
        )

    def exchange(self, request: Request, deadline: float, *, is_read: bool, reader: Reader | None = None) -> Answer:
        if reader is None:
            return self.connection.exchange(lambda one: self._ask(one, request, deadline), deadline, is_read=is_read)

        def talk(channel: Channel) -> tuple[Answer, bool]:
            reader.converse(channel, deadline)
            return Answer(0, "", {}), self._held or reader.holds_open

        return self.connection.exchange(talk, deadline, is_read=is_read, is_fit=lambda one: one.is_open(deadline))

    def _ask(self, channel: Channel, request: Request, deadline: float) -> tuple[Answer, bool]:
        """One message out and one back, which only their order ties together."""
        frames = channel.frames = self._framing()
        stream = channel.stream
        channel.send(request.json or b"", deadline)
        if (message := frames.next(stream, deadline)) is None:
            raise ConnectionResetError("it closed before a whole message came")
        seconds, second = monotonic() - self.connection.timing.sent_at, None
        if self._held:
            with suppress(OSError):
                second = frames.next(stream, min(deadline, monotonic() + seconds * _WATCH_FACTOR + _WATCH_SECONDS))
        if second is not None or frames.unread.strip():
            problem = "sent more than one message for one request. If that is its way, give the call an `until`"
            raise StrayMessage(f"{self.connection.name} {problem}")
        self.connection.timing.sent_at = monotonic() - seconds  # The watch is no part of the stack's time.
        return Answer(0, message.decode(errors="replace"), {}), self._held

    def describe(self, request: Request) -> str:
        return f"{(request.json or b'').decode()} to {self.connection.name}"
