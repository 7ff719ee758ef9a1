"""Opens a link's streams, and decides when one may be used again."""

import threading
from collections.abc import Callable
from time import monotonic
from typing import TYPE_CHECKING, Generic, TypeVar

from harness.base.errors import Dropped, NotSent, OutOfTurn, TimedOut
from harness.links.definition import Link
from harness.links.inbox import Channel
from harness.links.streams import Endpoint, SocketStream, Stream

if TYPE_CHECKING:
    from harness.links.inside import Inside

T = TypeVar("T")
S = TypeVar("S", bound=Stream | Channel)

# A connection that closes just as we send looks like a turn that was heard. No server's idle limit is this short.
FRESH_SECONDS = 0.02
# How long a link's first connection is watched, in case the stack closes after each answer without saying so.
_PROBATION_SECONDS = 0.005


class Dialer:
    def __init__(self, link: Link, timeout: float) -> None:
        self.inside: Inside | None = None
        if link.container:
            from harness.links import inside

            self.inside = inside.Inside(link, timeout)

    def open(self, endpoint: Endpoint, deadline: float) -> Stream:
        if self.inside:
            return self.inside.open(endpoint, deadline)
        if endpoint.argv:
            from harness.links.process import LocalProgram

            return LocalProgram(endpoint.argv)
        return SocketStream.connect(endpoint, deadline)

    def name(self, endpoint: Endpoint) -> str:
        return f"{endpoint} in container {self.inside.container.name}" if self.inside else str(endpoint)

    def close(self) -> None:
        if self.inside:
            self.inside.close()


class _Timing(threading.local):
    sent_at = 0.0


class Connection(Generic[S]):
    """A stream for each exchange that is under way. One that went well is kept for a later exchange."""

    def __init__(self, name: str, connect: Callable[[float], S], *, idle_limit: float = 0, held: bool = False) -> None:
        """On a `held` stream a conversation lives, and nothing but their order ties answers to requests."""
        self.name = name
        self.timing = _Timing()
        self._connect = connect
        self._held = held
        self._idle_limit = idle_limit
        self._probation = _PROBATION_SECONDS
        # Each with the time at which it fell idle.
        self._idle: list[tuple[S, float]] = []

    def exchange(
        self,
        talk: Callable[[S], tuple[T, bool]],
        deadline: float,
        *,
        is_read: bool,
        is_fit: Callable[[S], bool] | None = None,
    ) -> T:
        """`talk` gives its result, and whether the stream is fit for another exchange.

        A call that ties its answer to its request by itself also tells, by `is_fit`, whether the kept stream will do.
        """
        stream = self._take(deadline, is_fit, is_read=is_read)
        self.timing.sent_at = monotonic()
        try:
            result, reusable = talk(stream)
        except BaseException as error:
            # Closing it is what keeps a late answer from being read as the next one.
            stream.close()
            # What broke this one may have broken the idle ones.
            self.close()
            if isinstance(error, TimeoutError):
                raise TimedOut(f"{self.name} gave no whole answer") from None
            if isinstance(error, OSError):
                said = stream.stderr.decode(errors="replace").strip()
                cause = describe_cause(error) + (f"; it said: {said}" if said else "")
                raise Dropped(f"{self.name} broke off: {cause}") from None
            raise
        if reusable:
            self._idle.append((stream, monotonic()))
        else:
            stream.close()
        return result

    def close(self) -> None:
        while idle := self._pop():
            idle[0].close()

    def _pop(self) -> tuple[S, float] | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def _take(self, deadline: float, is_fit: Callable[[S], bool] | None, *, is_read: bool) -> S:
        if kept := self._pop():
            stream, fits = kept[0], False
            try:
                fits = is_fit(stream) if is_fit else self._is_sound(stream, monotonic() - kept[1], is_read=is_read)
            finally:
                if not fits:
                    stream.close()
            if fits:
                return stream
        try:
            return self._connect(deadline)
        except (OSError, UnicodeError) as error:
            raise NotSent(f"cannot reach {self.name}: {describe_cause(error)}") from error

    def _is_sound(self, stream: S, idle: float, *, is_read: bool) -> bool:
        if not (is_read or self._held or idle < self._idle_limit):
            return False
        watch, self._probation = max(0, self._probation - idle), 0
        if (unasked := stream.peek(watch)) is None:
            return True
        if self._held and unasked.strip():
            raise OutOfTurn(f"{self.name} sent a second message for an earlier request, so replies may be out of step")
        if idle < FRESH_SECONDS:
            self._idle_limit = 0
        return False


def describe_cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error) or "timed out"
