"""A WebSocket link. Its handshake is an HTTP link's request, and its frames are those of the `websockets` library."""

import logging
from collections import deque
from contextlib import suppress
from time import monotonic

from websockets.exceptions import PayloadTooBig
from websockets.frames import DATA_OPCODES, CloseCode, Frame
from websockets.protocol import Protocol, Side, State
from websockets.utils import accept_key, generate_key

from harness.base import limits
from harness.base.errors import CallError, Dropped, NotSent
from harness.links.content import text_of
from harness.links.definition import Link
from harness.links.dialer import Connection, Dialer, describe_cause
from harness.links.framing import Frames
from harness.links.http import HttpCarrier
from harness.links.inbox import Channel
from harness.links.messages import Answer, Carrier, Cookies, Reader, Request
from harness.links.streams import Stream, too_large

_SWITCHING_PROTOCOLS = 101
_CONTROL_SECONDS = 5
# The library logs each frame, and a frame may hold a token. This logger is outside the tree that pytest captures.
_NO_LOG = logging.Logger("websocket", logging.CRITICAL)


class WebSocketFrames(Frames[bytes]):
    def __init__(self, stream: Stream) -> None:
        super().__init__()
        self._stream = stream
        self._protocol = Protocol(Side.CLIENT, max_size=limits.RESPONSE_BYTES, logger=_NO_LOG)
        self._messages: deque[bytes] = deque()
        self._unparsed_bytes = 0
        self._is_fragmented = False

    @property
    def is_midway(self) -> bool:
        return self._is_fragmented or self._unparsed_bytes > 0

    def wrap(self, message: bytes) -> bytes:
        self._require_open()
        self._protocol.send_text(message)
        return b"".join(self._protocol.data_to_send())

    def feed(self, data: bytes) -> None:
        self._protocol.receive_data(data)
        self._unparsed_bytes += len(data)
        for frame in self._protocol.events_received():
            assert isinstance(frame, Frame)
            self._unparsed_bytes -= len(frame.serialize(mask=False))
            if frame.opcode in DATA_OPCODES:
                self.unread += frame.data
                self._is_fragmented = not frame.fin
                if frame.fin:
                    self._messages.append(self._take(0, len(self.unread)))
        self._flush()

    def pop(self) -> bytes | None:
        if self._messages:
            return self._messages.popleft()
        self._require_open()
        return None

    def say_goodbye(self) -> None:
        if self._protocol.state is State.OPEN:
            self._protocol.send_close(CloseCode.NORMAL_CLOSURE)
            self._flush()

    def _flush(self) -> None:
        if pending := b"".join(self._protocol.data_to_send()):
            # The messages that have come stay readable. The next read tells that the connection is gone.
            with suppress(OSError):
                self._stream.send(pending, monotonic() + _CONTROL_SECONDS)

    def _require_open(self) -> None:
        if isinstance(self._protocol.parser_exc, PayloadTooBig):
            raise too_large("a message")
        if self._protocol.state is not State.OPEN:
            closing = self._protocol.close_rcvd
            raise ConnectionResetError(
                f"it closed the WebSocket: {closing}" if closing else f"a bad frame: {self._protocol.parser_exc}"
            )


class WebSocket(Channel):
    frames: WebSocketFrames

    def __init__(self, stream: Stream) -> None:
        frames = WebSocketFrames(stream)
        super().__init__(stream, frames, frames.wrap)
        # The path and query of its handshake, once that is made.
        self.address: tuple[str, dict[str, str]] | None = None

    def close(self) -> None:
        self.stop()
        if self.address:
            self.frames.say_goodbye()
        super().close()


class WebSocketCarrier(Carrier):
    connection: Connection[WebSocket]

    def __init__(self, link: Link, dialer: Dialer) -> None:
        self._http = http = HttpCarrier(link, dialer)
        self.connection = Connection(http.connection.name, lambda deadline: WebSocket(http.connect(deadline)))

    def exchange(self, request: Request, deadline: float, *, is_read: bool, reader: Reader | None = None) -> Answer:
        assert reader

        def is_fit(socket: WebSocket) -> bool:
            # A call with nothing to send is there for the greeting of a new connection.
            is_same = request.json is not None and socket.address == (request.path, request.query)
            return is_same and socket.is_open(deadline)

        def talk(socket: WebSocket) -> tuple[Answer, bool]:
            with socket.lock:
                if not socket.address and (refusal := self._shake_hands(socket, request, deadline)):
                    return refusal, False
                reader.converse(socket, deadline)
            if not reader.holds_open:
                socket.attend()
            return Answer(0, "", {}), True

        return self.connection.exchange(talk, deadline, is_read=is_read, is_fit=is_fit)

    def describe(self, request: Request) -> str:
        return f"{(request.json or b'nothing').decode()} to {self._http.address(request)}"

    def keep_cookies(self, cookies: Cookies) -> None:
        self._http.keep_cookies(cookies)

    def forget_cookies(self) -> None:
        self._http.forget_cookies()

    def _shake_hands(self, socket: WebSocket, request: Request, deadline: float) -> Answer | None:
        """Gives the answer of a server that does not take the connection."""
        key = generate_key()
        upgrade = {"connection": "Upgrade", "upgrade": "websocket", "sec-websocket-version": "13"}
        headers = request.headers | upgrade | {"sec-websocket-key": key}
        try:
            asked = request._replace(method="GET", headers=headers, json=None)
            response = self._http.start(socket.stream, asked, deadline)
            if response.status != _SWITCHING_PROTOCOLS:
                text = text_of(response.read(deadline), response.headers.get("content-type", ""))
                return Answer(response.status, text, response.headers, None, f"HTTP {response.status}, not a WebSocket")
        except (OSError, Dropped) as error:
            raise NotSent(f"cannot open a WebSocket to {self.connection.name}: {describe_cause(error)}") from None
        if response.headers.get("sec-websocket-accept") != accept_key(key):
            raise CallError(f"{self.connection.name} gave a wrong Sec-WebSocket-Accept, so it is no WebSocket")
        socket.address = request.path, request.query
        socket.frames.feed(response.trailing)
        return None
