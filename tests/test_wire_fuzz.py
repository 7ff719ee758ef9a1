"""Whatever bytes come, a reader gives an answer or a CallError. Each case ends its stream, so a timeout is a hang."""

import gzip
import random
import socket
import zlib
from collections import Counter
from contextlib import closing
from encodings.aliases import aliases
from time import monotonic

import orjson
import pytest

from harness.base.errors import CallError, TimedOut
from harness.links.definition import Link
from harness.links.dialer import Dialer
from harness.links.engine import Exec
from harness.links.framed import FramedCarrier
from harness.links.framing import LengthPrefixed, Lines, Tagged
from harness.links.http import HttpCarrier
from harness.links.messages import Request
from harness.links.oneshot import OneShotCarrier
from harness.links.relay import Relay
from harness.links.streams import SocketStream
from harness.target.calls import _retry_after

CASES = 2000
REQUEST = Request("POST", "/chat", {"cookie": "own=1"}, {}, b"{}", None, ())
CHARSETS = [*sorted(set(aliases.values())), "idna", "punycode", "undefined", "unicode_escape", "raw_unicode_escape"]
HEADERS = {
    "Content-Type": ["application/json", "; charset=", "; charset*=", "; charset*0*=", "; charset*=x''", "'", "utf-16"],
    "Content-Encoding": ["gzip", "deflate", "br", "identity", ","],
    "Content-Length": ["0", "5", "-1", "9" * 5000, ","],
    "Transfer-Encoding": ["chunked", "gzip", ","],
    "Connection": ["close", "upgrade"],
    "Location": ["/?", "a=", "&", "%ff", "http://[", "#"],
    "Set-Cookie": ["a=", "; Path=", "; Domain=", "; Expires=", "; Max-Age=", "; Version=", "; Port=", "9" * 400, "."],
    "Retry-After": ["1", "inf", "6 Nov ", "1994 ", "8:49 ", "+" + "9" * 400, "Sun, "],
    "Date": ["6 Nov ", "1994 ", "0 ", "8:49 ", "GMT"],
}
ANYWHERE = ["ёх", '"', "=", ";", " ", "\r\n ", "%00", "\\", "1", "Wed, 31 Feb 99999 25:61:61 GMT"]


def some_body(rng):
    return rng.choice(['{"reply": "ёж"}'.encode(), b"", b"+2AA-\\ud800", rng.randbytes(rng.randrange(60))])


def some_http(rng):
    lines, body = [], some_body(rng)
    for name in rng.choices(list(HEADERS), [4, 2, 1, 1, 1, 2, 6, 2, 1], k=rng.randrange(5)):
        words = rng.choices(HEADERS[name] * 3 + ANYWHERE, k=rng.randrange(6))
        lines.append(f"{name}: {''.join(words)}")
    if rng.random() < 0.3:
        lines.append(f"Content-Type: text/plain; charset={rng.choice(CHARSETS)}")
    if rng.random() < 0.3:
        name, body = rng.choice([("gzip", gzip.compress(body, mtime=0)), ("deflate", zlib.compress(body, wbits=-15))])
        lines.append(f"Content-Encoding: {name}")
    if rng.random() < 0.3:
        lines.append("Transfer-Encoding: chunked")
        body = b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
    status = rng.choice([200] * 9 + [0, 100, 101, 204, 302, 304, 429, 999])
    return "\r\n".join([f"HTTP/1.1 {status:03} X", *lines, "", ""]).encode(rng.choice(["utf-8", "cp1251"])) + body


def several(wrap):
    return lambda rng: b"".join(wrap(rng, some_body(rng)) for _ in range(rng.randrange(4)))


def some_relay(rng):
    frames = several(lambda rng, body: Tagged.wrap(rng.choice(b"DDDSXFOH?"), body))(rng)
    return Tagged.wrap(1, Tagged.wrap(rng.choice(b"OOOF")) + frames + Tagged.wrap(ord("X"), some_body(rng)))


def damaged(rng, data):
    for _ in range(rng.choice([0, 0, 1, 3])):
        at = rng.randint(0, len(data))
        data = data[:at] + rng.randbytes(rng.randrange(3)) + data[at + rng.choice([0, 1, 5, 999]) :]
    return data


def as_exec(connected, *_):
    return Exec(connected, b"", lambda: None, lambda: 0)


def as_socket(connected, *_):
    return SocketStream(connected)


READERS = {
    "http": (HttpCarrier, Link(url="http://stack"), some_http, as_socket),
    "lines": (FramedCarrier, Link(socket="s", framing="lines"), several(lambda _, b: Lines.wrap(b)), as_socket),
    "length": (
        FramedCarrier,
        Link(socket="s", framing="length", hold=True),
        several(lambda _, body: LengthPrefixed.wrap(body)),
        as_socket,
    ),
    "docker": (OneShotCarrier, Link(command=["x"]), several(lambda rng, b: Tagged.wrap(rng.randrange(4), b)), as_exec),
    "relay": (OneShotCarrier, Link(command=["x"]), some_relay, lambda s, *rest: Relay(as_exec(s)).open(*rest)),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("reader", READERS)
def test_any_bytes_give_an_answer_or_a_call_error(reader, monkeypatch):
    kind, link, generate, wrap = READERS[reader]
    rng, outcomes, dialer = random.Random(reader), Counter(), Dialer(link, 10)
    dialer.open = lambda *where: wrap(ours, *where)
    carrier = kind(link, dialer)
    for case in range(CASES):
        data = damaged(rng, generate(rng))
        monkeypatch.setattr("harness.links.streams.CHUNK_BYTES", rng.choice([1, 7, 65536] if len(data) < 999 else [99]))
        ours, theirs = socket.socketpair()
        with ours, theirs, closing(carrier.connection):
            theirs.sendall(data)
            theirs.shutdown(socket.SHUT_WR)
            try:
                answer = carrier.exchange(REQUEST, monotonic() + 10, is_read=False)
                assert orjson.dumps(tuple(answer)) and _retry_after(answer.headers) >= 0
                outcomes["answer"] += 1
            except CallError as error:
                assert not isinstance(error, TimedOut), data
                outcomes["error"] += 1
            except Exception as error:
                error.add_note(f"The bytes: {data!r}")
                raise
        if case % 5 == 0:
            carrier.forget_cookies()
    assert min(outcomes["answer"], outcomes["error"]) > CASES / 20
