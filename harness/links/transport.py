"""One HTTP exchange over any stream, on h11, the parser of httpx. docs/architecture.md says why."""

from functools import lru_cache

import h11

from harness.base import limits
from harness.base.errors import CallError, Dropped, Unsendable
from harness.links.content import Unpacker
from harness.links.streams import Stream, read_all, remaining

Headers = tuple[tuple[str, bytes], ...]

_HEAD_TOO_LARGE = 431


@lru_cache(maxsize=512)
def _checked_head(method: str, target: str, headers: Headers) -> tuple[h11.Request, bytes]:
    """Calls repeat, and checking their headers again would cost more than sending them."""
    try:
        request = h11.Request(method=method, target=target, headers=[(name.encode(), value) for name, value in headers])
        return request, h11.Connection(h11.CLIENT).send(request)
    except (h11.LocalProtocolError, UnicodeError):
        # h11 would quote the header, which may hold a token.
        raise Unsendable("the method or a header is not valid HTTP. Look for a line break or NUL") from None


class HttpExchange:
    """Sends a request and reads the head of its response. The body is then taken whole, or piece by piece."""

    def __init__(self, stream: Stream, method: str, target: str, headers: Headers, body: bytes, deadline: float):
        self._stream = stream
        request, request_head = _checked_head(method, target, headers)
        stream.send(request_head + body, deadline)
        # To read the response, h11 must have seen the request's head. It is shown that while the stack works.
        self._http = http = h11.Connection(h11.CLIENT, max_incomplete_event_size=limits.MIB)
        http.send(request)
        head = self._next(deadline)
        while not (isinstance(head, h11.Response) or http.their_state is h11.SWITCHED_PROTOCOL):
            remaining(deadline)
            head = self._next(deadline)
        assert isinstance(head, h11.Response | h11.InformationalResponse)
        self.status = head.status_code
        self.raw_headers = [(name.lower(), value) for name, value in head.headers.raw_items()]
        self.headers: dict[str, str] = {}
        for raw_name, raw_value in self.raw_headers:
            name, value = raw_name.decode(), raw_value.decode(errors="replace")
            self.headers[name] = f"{self.headers[name]}, {value}" if name in self.headers else value
        self._unpacker = Unpacker(self.headers.get("content-encoding", ""))
        self._may_stay_open = head.http_version == b"1.1" and "close" not in self.headers.get("connection", "").lower()
        # Most bodies come whole with their head. Two more events of h11 would be a tenth of such a call's time.
        length = "" if "transfer-encoding" in self.headers else self.headers.get("content-length")
        self._came_whole = length == str(len(self.trailing))
        self._unread = self.trailing if self._came_whole else b""

    def receive(self, deadline: float) -> bytes:
        """The next piece of the body, unpacked, or no bytes at its end. It may be called again after a timeout."""
        unread, self._unread = self._unread, b""
        if unread and (piece := self._unpacker.feed(unread)):
            return piece
        while not self._came_whole and self._http.their_state is h11.SEND_BODY:
            event = self._next(deadline)
            if isinstance(event, h11.Data) and (piece := self._unpacker.feed(bytes(event.data))):
                return piece
            if isinstance(event, h11.Data):
                remaining(deadline)
        self._unpacker.finish()
        return b""

    def read(self, deadline: float) -> bytes:
        return read_all(self.receive, deadline, "the response")

    @property
    def marks_its_end(self) -> bool:
        """Otherwise the body ends with the connection, and so does one that was cut."""
        return "content-length" in self.headers or "transfer-encoding" in self.headers

    @property
    def trailing(self) -> bytes:
        return self._http.trailing_data[0]

    @property
    def is_reusable(self) -> bool:
        """Bytes after a whole response belong to no request of ours."""
        return self._may_stay_open and (self._came_whole or (self._http.their_state is h11.DONE and not self.trailing))

    def _next(self, deadline: float) -> object:
        data = None
        try:
            while (event := self._http.next_event()) is h11.NEED_DATA:
                # It looks once even when the deadline has passed.
                if data is not None:
                    remaining(deadline)
                self._http.receive_data(data := self._stream.receive(deadline))
        except (h11.RemoteProtocolError, ValueError) as error:
            if data == b"":
                raise ConnectionResetError("the connection closed before a whole response came") from None
            if getattr(error, "error_status_hint", 0) == _HEAD_TOO_LARGE:
                raise CallError("the response's headers are past the limit of 1 MiB") from None
            # After the colon h11 quotes the bytes, in a spelling that would let a secret through.
            raise Dropped(f"the answer is not HTTP: {str(error).partition(':')[0]}") from None
        return event
