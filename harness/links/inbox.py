"""The one reader of messages, over any framing: a WebSocket, server-sent events, lines, or a length prefix."""

import threading
from collections.abc import Callable
from time import monotonic
from typing import Any

from harness.base import limits
from harness.base.errors import CallError
from harness.links.framing import Frames, Message
from harness.links.streams import Source, Stream, remaining, too_large

_IDLE_PAUSE_SECONDS = 0.01
_IDLE_SLICE_SECONDS = 0.1
# A backlog with no end is told by a count, and not by a time that a busy machine would run out of.
_BACKLOG_MESSAGES = 250_000


class Inbox:
    def __init__(self, source: Source, frames: Frames[Any], *, marks_its_end: bool = False) -> None:
        """With `marks_its_end`, a source that is cut raises, so that its end is the sender's own word."""
        self.frames = frames
        self.marks_its_end = marks_its_end
        # Takes each message that comes between calls.
        self.sink: Callable[[Message], None] = lambda _: None
        # Whoever reads or writes holds it, since no stream is safe for two threads.
        self.lock = threading.RLock()
        self.bytes_taken = 0
        self._source = source
        self._failure: Exception | None = None
        self._stopped = threading.Event()
        self._attendant: threading.Thread | None = None

    def receive(self, deadline: float) -> bytes:
        data = self._source.receive(deadline)
        self.bytes_taken += len(data)
        if self.bytes_taken > limits.RESPONSE_BYTES:
            raise too_large("the stream")
        return data

    def next(self, deadline: float) -> Message | None:
        """None at the end of the stream."""
        frame = self.frames.next(self, deadline)
        if frame is None and self.marks_its_end:
            frame = self.frames.last()
        return Message(frame.decode(errors="replace")) if isinstance(frame, bytes) else frame

    def catch_up(self, deadline: float) -> None:
        """Gives the sink all that has arrived. It raises what has ended the stream, now or while nobody looked."""
        with self.lock:
            if not self._failure and not self._pump(deadline):
                self._failure = self._failure or CallError("messages come faster than they can be read")
            if self._failure:
                raise self._failure

    def attend(self) -> None:
        """Reads on between calls, so that pings are answered and the sender is never held up."""
        if self._attendant is None:
            self._attendant = threading.Thread(target=self._attend, daemon=True)
            self._attendant.start()

    def stop(self) -> None:
        self._stopped.set()
        if self._attendant:
            self._attendant.join()

    def _attend(self) -> None:
        while not (self._failure or self._stopped.wait(_IDLE_PAUSE_SECONDS)):
            with self.lock:
                self._pump(monotonic() + _IDLE_SLICE_SECONDS)

    def _pump(self, deadline: float) -> bool:
        """True once nothing more is waiting."""
        for _ in range(_BACKLOG_MESSAGES):
            if self._failure or monotonic() >= deadline:
                break
            self.bytes_taken = 0
            try:
                if (message := self.next(0)) is None:
                    raise ConnectionResetError("the stream has ended")
                self.sink(message)
            except TimeoutError:
                if not self.bytes_taken:
                    return True
            except Exception as error:
                self._failure = error
        return False


class Channel(Inbox):
    """A connection that carries messages both ways."""

    def __init__(self, stream: Stream, frames: Frames[bytes], wrap: Callable[[bytes], bytes]) -> None:
        super().__init__(stream, frames)
        self.stream = stream
        self.is_new = True
        self._wrap = wrap

    @property
    def stderr(self) -> bytes:
        return self.stream.stderr

    def send(self, message: bytes, deadline: float) -> None:
        self.is_new = False
        self.stream.send(self._wrap(message), deadline)

    def skip_unasked(self, deadline: float) -> None:
        """A message that has begun to arrive is older than the next request too."""
        self.catch_up(deadline)
        while self.frames.is_midway:
            self._stopped.wait(min(remaining(deadline), _IDLE_PAUSE_SECONDS))
            self.catch_up(deadline)

    def is_open(self, deadline: float) -> bool:
        try:
            self.catch_up(deadline)
        except OSError:
            return False
        return True

    def peek(self, seconds: float) -> bytes | None:
        return bytes(self.frames.unread).strip() or self.stream.peek(seconds)

    def close(self) -> None:
        self.stop()
        self.stream.close()
