"""Any split of the bytes gives the same messages, and a stream that is cut at any byte is never a whole answer."""

import json
import random
import re
from contextlib import closing
from itertools import pairwise
from time import monotonic

import pytest
from hypothesis import given
from hypothesis import strategies as st
from websockets.frames import Frame, Opcode
from websockets.utils import accept_key

from harness.base.errors import CallError
from harness.links.call import Call
from harness.links.definition import Link
from harness.links.dialer import Dialer
from harness.links.events import ServerEvents
from harness.links.framing import LengthPrefixed
from harness.links.inbox import Inbox
from harness.links.messages import Request
from harness.links.streams import Stream
from harness.target.calls import _kind
from harness.target.reading import MessageReader

REQUEST = Request("POST", "", {}, {}, b"{}", None, ())


class Script(Stream):
    """Silent until it is asked. Then it gives its pieces and ends."""

    def __init__(self, pieces):
        self._answer, self._due = list(pieces), None

    def send(self, data, deadline):
        if key := re.search(rb"sec-websocket-key: (\S+)", data):
            head = "HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: "
            self._handshake = f"{head}{accept_key(key[1].decode())}\r\n\r\n".encode()
        elif self._due is None:
            self._due = iter(self._answer)

    def receive(self, deadline):
        if handshake := vars(self).pop("_handshake", None):
            return handshake
        if self._due is None:
            raise TimeoutError
        return next(self._due, b"")

    def close(self):
        pass


def sse(rng, texts):
    end = rng.choice(["\n", "\r", "\r\n"])
    noise = ["", f": data{end}", f"id: 7{end}{end}", f"retry: 5{end}", end]
    # JSON may go on over a second line.
    texts = [text + rng.choice(["", f"{end}data:"]) for text in texts[:-1]] + texts[-1:]
    blocks = (f"{rng.choice(noise)}data:{rng.choice(['', ' '])}{text}{end}{end}" for text in texts)
    return (rng.choice(["", "\ufeff"]) + "".join(blocks)).encode().removesuffix(b"\n" * (end == "\r\n"))


def lines(rng, texts):
    return "".join(rng.choice(["", "\n"]) + text + rng.choice(["\n", "\r\n"]) for text in texts).encode()


def chunked(kind, make):
    def whole(rng, texts):
        head = f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nTransfer-Encoding: chunked\r\n\r\n".encode()
        chunks = b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in split(rng, make(rng, texts)))
        return head + chunks.removesuffix(b"\r\n")

    return whole


def unmarked(kind, make):
    return lambda rng, texts: f"HTTP/1.0 200 OK\r\nContent-Type: {kind}\r\n\r\n".encode() + make(rng, texts)


def websocket(rng, texts):
    frames = []
    for text in texts:
        pieces = split(rng, text.encode())
        for number, piece in enumerate(pieces):
            frames += [Frame(Opcode.PING, b"?")] * (rng.random() < 0.2)
            frames.append(Frame(Opcode.CONT if number else Opcode.TEXT, piece, fin=number == len(pieces) - 1))
    return b"".join(frame.serialize(mask=False) for frame in frames)


def split(rng, data):
    cuts = sorted({0, len(data), *(rng.randint(0, len(data)) for _ in range(rng.choice([0, 3, len(data) * 2])))})
    return [data[start:end] for start, end in pairwise(cuts)]


HTTP = Link(url="http://stack")
# Each stream ends with the byte that completes its last message.
WIRES = {
    "sse": (HTTP, chunked("text/event-stream", sse)),
    "sse to the close": (HTTP, unmarked("text/event-stream", sse)),
    "ndjson": (HTTP, chunked("application/x-ndjson", lines)),
    "ndjson to the close": (HTTP, unmarked("application/x-ndjson", lines)),
    "lines": (Link(socket="s", framing="lines"), lines),
    "length": (
        Link(command=["x"], framing="length"),
        lambda _, ts: b"".join(LengthPrefixed.wrap(t.encode()) for t in ts),
    ),
    "websocket": (Link(url="ws://stack"), websocket),
}
WORDS = st.lists(st.text('ёж 😀\u2028\n\r:"data', max_size=40), max_size=4)


def answer(link, pieces, **ending):
    dialer = Dialer(link, 10)
    dialer.open = lambda *_: Script(pieces)
    carrier, reader = _kind(link)(link, dialer), MessageReader(Call(link="", **ending), REQUEST)
    with closing(carrier.connection):
        carrier.exchange(REQUEST, monotonic() + 10, is_read=True, reader=reader)
    return [message["body"] for message in reader.messages]


def encoded(wire, rng, words):
    return WIRES[wire][1](rng, [*(json.dumps(word, ensure_ascii=False) for word in words), "[DONE]"])


@pytest.mark.parametrize("wire", WIRES)
@given(WORDS, st.integers())
def test_any_split_of_the_bytes_gives_the_same_messages(wire, words, seed):
    rng = random.Random(seed)
    pieces = split(rng, encoded(wire, rng, words))
    assert answer(WIRES[wire][0], pieces, until="body == '[DONE]'") == [*words, "[DONE]"]


@pytest.mark.parametrize("wire", WIRES)
@pytest.mark.parametrize(
    "ending", [{"until": "body == '[DONE]'"}, {"quiet": 5}, {"until": "body == '[DONE]'", "quiet": 5}]
)
def test_a_stream_cut_at_any_byte_is_an_error(wire, ending):
    for seed in range(3):
        data = encoded(wire, random.Random(seed), ["ёж", "", "[DONE]?"])
        for length in range(len(data)):
            with pytest.raises(CallError):
                answer(WIRES[wire][0], [data[:length]], **ending)


@pytest.mark.parametrize("wire", WIRES)
def test_damaged_bytes_give_messages_or_a_call_error(wire):
    rng, outcomes = random.Random(wire), set()
    for _ in range(400):
        data = bytearray(encoded(wire, rng, ["ёж", "уж"]))
        data[rng.randrange(len(data))] = rng.randrange(256)
        try:
            outcomes.add(answer(WIRES[wire][0], split(rng, bytes(data)), until="body == '[DONE]'")[-1])
        except CallError:
            outcomes.add("error")
    assert outcomes == {"[DONE]", "error"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\ufeffdata: a\n\n", [("a", "message")]),
        ("data: a\n\n\ufeffdata: b\n\n", [("a", "message")]),
        ("data: a\n\nid: 1\n\n\n\n", [("a", "message")]),
        ("event: x\ndata: a\ndata:  b\n\ndata\n\n", [("a\n b", "x"), ("", "message")]),
        ("event: x\n\ndata: a\n\n", [("a", "message")]),
        ("data : a\n\nDATA: b\n\n:data: c\n\ndatas: d\n\n", []),
        ("data: a\u2028b\x0c\x85\r\rdata: cut\n", [("a\u2028b\x0c\x85", "message")]),
    ],
)
@pytest.mark.parametrize("size", [1, 999])
def test_server_sent_events_are_read_as_the_standard_says(text, expected, size):
    data = text.encode()
    source = Script(data[start : start + size] for start in range(0, len(data), size))
    source.send(b"", 0)
    inbox = Inbox(source, ServerEvents(), marks_its_end=True)
    assert list(iter(lambda: inbox.next(monotonic() + 10), None)) == expected
