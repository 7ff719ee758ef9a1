"""TLS over any stream, so that it works from inside a container too."""

import ssl
from collections.abc import Callable
from functools import cache
from typing import TypeVar

from harness.links.streams import CHUNK_BYTES, Stream

T = TypeVar("T")


@cache
def _context(ca_file: str | None) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=ca_file)
    # As curl does, on every Python. From 3.13 the default refuses the CA that a plain `openssl req -x509` makes.
    context.verify_flags = context.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


class TlsStream(Stream):
    def __init__(self, carrier: Stream, host: str, ca_file: str | None, deadline: float) -> None:
        self._carrier = carrier
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = _context(ca_file).wrap_bio(self._incoming, self._outgoing, server_hostname=host)
        self._pump(self._tls.do_handshake, deadline)

    def send(self, data: bytes, deadline: float) -> None:
        self._pump(lambda: self._tls.write(data), deadline)

    def receive(self, deadline: float) -> bytes:
        try:
            return self._pump(lambda: self._tls.read(CHUNK_BYTES), deadline)
        except (ssl.SSLEOFError, ssl.SSLZeroReturnError):
            return b""

    def close(self) -> None:
        self._carrier.close()

    def _pump(self, step: Callable[[], T], deadline: float) -> T:
        while True:
            try:
                result = step()
            except ssl.SSLWantReadError:
                self._flush(deadline)
                if data := self._carrier.receive(deadline):
                    self._incoming.write(data)
                else:
                    self._incoming.write_eof()
            else:
                self._flush(deadline)
                return result

    def _flush(self, deadline: float) -> None:
        if self._outgoing.pending:
            self._carrier.send(self._outgoing.read(), deadline)
