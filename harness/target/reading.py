"""Reads the messages of one answer, until the call's `until` or `quiet` ends it."""

from collections.abc import Callable
from time import monotonic
from typing import Any

from harness.base import limits
from harness.base.errors import CallError, Dropped, NotSent
from harness.links.call import Call
from harness.links.dialer import describe_cause
from harness.links.framing import Message
from harness.links.inbox import Channel, Inbox
from harness.links.messages import Reader, Request
from harness.links.streams import remaining
from harness.target.expressions import is_true, parse_body, sent_in

# Does what must come first on this connection, and gives the request as it is then to be sent.
Prepare = Callable[[Channel, float], Request]


class MessageReader(Reader):
    def __init__(
        self, call: Call, request: Request, prepare: Prepare | None = None, *, holds_open: bool = False
    ) -> None:
        self.request = request
        self.holds_open = holds_open
        self.inbox: Inbox | None = None
        self.messages: list[dict[str, Any]] = []
        self.sent_at = self.first_at = self.last_at = 0.0
        self._call = call
        self._prepare = prepare

    def converse(self, channel: Channel, deadline: float) -> None:
        try:
            if self._prepare:
                self.request = self._prepare(channel, deadline)
            if self.request.json is not None:
                channel.skip_unasked(deadline)
        except (OSError, Dropped) as error:
            raise NotSent(f"the connection broke off before the request left: {describe_cause(error)}") from None
        self.sent_at, channel.is_new = monotonic(), False
        if self.request.json is not None:
            channel.send(self.request.json, deadline)
        self.read(channel, deadline)

    def read(self, inbox: Inbox, deadline: float) -> None:
        self.inbox, inbox.bytes_taken = inbox, 0
        until, sent = self._call.until, sent_in(self.request)
        while (until or self._call.quiet) and (message := self._next(inbox, deadline)):
            self.last_at = monotonic()
            self.first_at = self.first_at or self.last_at
            self.messages.append(seen := as_seen(message))
            if until and is_true("until", until, seen | {"request": sent}):
                return
            if len(self.messages) >= limits.STREAM_MESSAGES:
                raise CallError(f"the stream is past the limit of {limits.STREAM_MESSAGES:,} messages")
            remaining(deadline)

    def _next(self, inbox: Inbox, deadline: float) -> Message | None:
        """None once the answer is over."""
        until, quiet = self._call.until, self._call.quiet
        while True:
            wait = min(deadline, monotonic() + quiet) if quiet and self.messages else deadline
            try:
                message = inbox.next(wait)
            except TimeoutError:
                if wait == deadline:
                    raise
                if not inbox.frames.is_midway:
                    return None
                continue
            is_whole = message is None and inbox.marks_its_end and not inbox.frames.is_midway
            if message or (is_whole and self.messages and not until):
                return message
            problem = (
                f"the stream ended before `{until}` was true" if until else "the stream ended before it fell quiet"
            )
            raise CallError(problem) if is_whole else ConnectionResetError(problem)


def as_seen(message: Message) -> dict[str, Any]:
    """What an expression sees of it."""
    return {"body": parse_body(message.text), "event": message.event, "text": message.text}
