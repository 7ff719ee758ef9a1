"""From the bytes of an HTTP body to its text."""

import codecs
from contextlib import suppress
from functools import lru_cache
from typing import Any

import orjson

from harness.base import limits
from harness.base.errors import CallError
from harness.links.streams import too_large

# httpx unpacks all that it is given. Deflate grows a thousand times at most, so small slices bound it.
_SLICE_BYTES = 4096
_CODINGS = {"gzip": "gzip", "x-gzip": "gzip", "deflate": "deflate", "br": "", "zstd": "", "compress": ""}
_MOST_CODINGS = 3
_SMALLEST_GZIP_BYTES = 20
_NOT_CHARSETS = ("punycode", "unicode-escape", "raw-unicode-escape")


class Unpacker:
    """We ask for no compression, but some servers compress anyway. Like httpx, it passes over an unknown name."""

    def __init__(self, content_encoding: str) -> None:
        names = map(str.strip, reversed(content_encoding.lower().split(",")))
        self._codings = [_CODINGS[name] for name in names if name in _CODINGS]
        self._decoders: list[Any] = []

    def feed(self, data: bytes) -> bytes:
        if not self._codings:
            return data
        import httpx

        self._require(all(self._codings) and len(self._codings) <= _MOST_CODINGS)
        self._decoders = self._decoders or [_httpx_decoder(coding) for coding in self._codings]
        for decoder in self._decoders:
            unpacked = bytearray()
            for start in range(0, len(data), _SLICE_BYTES):
                try:
                    unpacked += decoder.decode(data[start : start + _SLICE_BYTES])
                except httpx.DecodingError:
                    self._require(False)
                self._require(len(decoder.decompressor.unused_data) < _SMALLEST_GZIP_BYTES)
                if len(unpacked) > limits.RESPONSE_BYTES:
                    raise too_large("the unpacked response")
            data = bytes(unpacked)
        return data

    def finish(self) -> None:
        self._require(all(decoder.decompressor.eof for decoder in self._decoders))

    def _require(self, holds: bool) -> None:
        if not holds:
            raise CallError("the response's Content-Encoding cannot be unpacked whole. Turn its compression off")


def _httpx_decoder(coding: str) -> Any:
    """Private to httpx, whose public way takes a body that was cut short for a whole one."""
    from httpx._decoders import SUPPORTED_DECODERS

    return SUPPORTED_DECODERS[coding]()


def text_of(body: bytes, content_type: str) -> str:
    """JSON in UTF-8 is read as that, whatever its label (RFC 8259)."""
    charset = _charset(content_type) if "charset" in content_type.lower() else "utf-8"
    if charset == "utf-8":
        return body.decode(errors="replace")
    with suppress(orjson.JSONDecodeError):
        orjson.loads(body.removeprefix(codecs.BOM_UTF8))
        return body.decode()
    # UTF-7 can spell half a surrogate pair, which no journal could hold.
    return body.decode(charset, "replace").encode(errors="replace").decode()


@lru_cache(maxsize=32)
def _charset(content_type: str) -> str:
    from email.message import Message

    header = Message()
    header["content-type"] = content_type
    try:
        name = codecs.lookup(header.get_content_charset("utf-8")).name
    except (LookupError, ValueError, TypeError):
        return "utf-8"
    with suppress(LookupError, UnicodeError):
        if name not in _NOT_CHARSETS and b"text".decode(name, "replace"):
            return name
    raise CallError(f"the response's charset, {name}, is not a character set. Correct its Content-Type")
