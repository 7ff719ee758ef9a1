"""An httpx transport over any stream, on the llhttp parser, with a total deadline and a bound on size."""

import re
import zlib

import httptools
import httpx

from harness.base import limits
from harness.base.errors import CallError, Dropped, Unsendable
from harness.links.dialer import Connection
from harness.links.framing import too_large
from harness.links.streams import Stream, remaining

_HEAD_BYTES = limits.MIB
_BREAKS_A_HEADER = re.compile(rb"[\r\n\0]")
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


class StreamTransport(httpx.BaseTransport):
    def __init__(self, connection: Connection, *, absolute_targets: bool) -> None:
        self._connection = connection
        self._absolute_targets = absolute_targets

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        assert isinstance(request.stream, httpx.ByteStream)
        url = request.url
        target = url.raw_scheme + b"://" + url.netloc + url.raw_path if self._absolute_targets else url.raw_path
        message = request_head(request.method, target, request.headers.raw) + b"".join(request.stream)
        deadline = request.extensions["deadline"]

        def talk(stream: Stream) -> tuple[Incoming, bool]:
            stream.send(message, deadline)
            incoming = Incoming().read(stream, deadline, head_only=request.method == "HEAD")
            return incoming, incoming.reusable

        incoming = self._connection.exchange(talk, deadline, is_read=request.extensions["is_read"])
        return httpx.Response(
            incoming.status,
            headers=incoming.headers,
            stream=httpx.ByteStream(incoming.content()),
            request=request,
        )


def request_head(method: str, target: bytes, headers: list[tuple[bytes, bytes]]) -> bytes:
    lines = [b"%b %b HTTP/1.1" % (method.encode(), target), *map(b": ".join, headers)]
    if _BREAKS_A_HEADER.search(b"".join(lines)):
        raise Unsendable("a header cannot hold a line break or NUL")
    return b"\r\n".join(lines) + b"\r\n\r\n"


class Incoming:
    """One response. The `on_` methods are the parser's callbacks."""

    def __init__(self) -> None:
        self.status = 0
        self.headers: list[tuple[bytes, bytes]] = []
        self.reusable = False
        self._body = bytearray()
        self._encoding = b""
        self._delimited = self._complete = False
        self._parser: httptools.HttpResponseParser | None = None

    def read(self, stream: Stream, deadline: float, *, head_only: bool) -> "Incoming":
        self._parser = parser = httptools.HttpResponseParser(self)
        # Small hand-made servers end their header lines with a bare newline.
        parser.set_dangerous_leniencies(lenient_optional_cr_before_lf=True)
        received = 0
        try:
            while not (self._complete or (head_only and self.status)):
                remaining(deadline)
                data = stream.receive(deadline)
                if not data:
                    if self.status and not self._delimited:
                        break
                    raise ConnectionResetError("the connection closed before a whole response came")
                received += len(data)
                parser.feed_data(data)
                if len(self._body) > limits.RESPONSE_BYTES or received > 2 * limits.RESPONSE_BYTES:
                    raise too_large("the response")
                if not self.status and received > _HEAD_BYTES:
                    raise CallError("the response's headers are past the limit of 1 MiB")
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self.reusable = False
            if not self._complete:
                raise Dropped(f"the answer is not HTTP: {error}") from None
        finally:
            # The parser holds our callbacks; without this the body would wait for the cycle collector.
            self._parser = None
        return self

    def content(self) -> bytes:
        """The body. We ask for no compression, but some servers compress anyway."""
        if self._encoding in (b"", b"identity") or not self._body:
            return bytes(self._body)
        inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
        try:
            content = inflater.decompress(self._body, limits.RESPONSE_BYTES + 1)
        except zlib.error:
            content = b""
        if len(content) > limits.RESPONSE_BYTES:
            raise too_large("the unpacked response")
        if not inflater.eof:
            raise CallError(f"the response's {self._encoding.decode('latin-1')} encoding cannot be unpacked")
        return content

    def on_message_begin(self) -> None:
        # Bytes after a whole response belong to no request of ours.
        self.reusable = False

    def on_header(self, name: bytes, value: bytes) -> None:
        if self.status:
            return
        name = name.lower()
        if name == b"content-encoding":
            self._encoding = value.strip().lower()
            return
        if name in (b"content-length", b"transfer-encoding"):
            self._delimited = True
        self.headers.append((name, value))

    def on_headers_complete(self) -> None:
        assert self._parser
        if not self.status and (status := self._parser.get_status_code()) >= 200:
            self.status = status

    def on_body(self, data: bytes) -> None:
        if not self._complete:
            self._body += data

    def on_message_complete(self) -> None:
        assert self._parser
        if not self.status:
            self.headers.clear()
        elif not self._complete:
            self._complete = True
            self.reusable = self._parser.should_keep_alive()
