"""Cuts a stream of bytes into messages, wherever the bytes were split."""

import struct
from abc import ABC, abstractmethod
from typing import Generic, NamedTuple, TypeVar

from harness.base import limits
from harness.links.streams import Source, remaining, too_large

T = TypeVar("T")

_LENGTH = struct.Struct(">I")
_TAGGED = struct.Struct(">4sI")


class Message(NamedTuple):
    text: str
    # The name of a server-sent event.
    event: str | None = None


class Frames(ABC, Generic[T]):
    def __init__(self) -> None:
        self.unread = bytearray()

    @property
    def is_midway(self) -> bool:
        """A message has begun and not ended. Ask it after `pop` has given None."""
        return bool(self.unread)

    def last(self) -> T | None:
        """The message that the end of a whole stream completes."""
        return None

    def feed(self, data: bytes) -> None:
        self.unread += data

    @abstractmethod
    def pop(self) -> T | None: ...

    def next(self, stream: Source, deadline: float) -> T | None:
        """None at the end of the stream. It looks once even when the deadline has passed."""
        frame = self.pop()
        while frame is None and (data := stream.receive(deadline)):
            self.feed(data)
            if (frame := self.pop()) is None:
                remaining(deadline)
        return frame

    def _take(self, start: int, end: int) -> bytes:
        message = bytes(self.unread[start:end])
        del self.unread[:end]
        return message

    def _take_sized(self, header: struct.Struct) -> bytes | None:
        if len(self.unread) < header.size:
            return None
        size = header.unpack_from(self.unread)[-1]
        if size > limits.RESPONSE_BYTES:
            raise too_large(f"a frame that claims {size:,} bytes")
        return self._take(header.size, header.size + size) if len(self.unread) >= header.size + size else None


class Lines(Frames[bytes]):
    """One message a line. Blank lines are not messages."""

    _searched = 0

    @property
    def is_midway(self) -> bool:
        return bool(self.unread.strip())

    def last(self) -> bytes | None:
        self._searched = 0
        return self._take(0, len(self.unread)).strip() or None

    @staticmethod
    def wrap(message: bytes) -> bytes:
        return message + b"\n"

    def pop(self) -> bytes | None:
        while (end := self.unread.find(b"\n", self._searched)) >= 0:
            self._searched = 0
            if line := self._take(0, end + 1).strip():
                return line
        self._searched = len(self.unread)
        if self._searched > limits.RESPONSE_BYTES:
            raise too_large("a line")
        return None


class LengthPrefixed(Frames[bytes]):
    @staticmethod
    def wrap(message: bytes) -> bytes:
        return _LENGTH.pack(len(message)) + message

    def pop(self) -> bytes | None:
        return self._take_sized(_LENGTH)


class Tagged(Frames[tuple[int, bytes]]):
    """A little-endian tag of four bytes, and a length: how Docker mixes stdout with stderr, and the relay speaks."""

    @staticmethod
    def wrap(tag: int, message: bytes = b"") -> bytes:
        return _TAGGED.pack(tag.to_bytes(4, "little"), len(message)) + message

    def pop(self) -> tuple[int, bytes] | None:
        tag = int.from_bytes(self.unread[:4], "little")
        message = self._take_sized(_TAGGED)
        return None if message is None else (tag, message)
