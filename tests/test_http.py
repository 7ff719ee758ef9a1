"""Cookies, charsets, compression and URLs of an HTTP link."""

import gzip
import tracemalloc
import zlib
from contextlib import closing
from time import monotonic

import pytest

from harness.base.errors import CallError
from harness.links.definition import Link
from harness.links.dialer import Dialer
from harness.links.http import HttpCarrier
from harness.links.messages import Request
from harness.links.streams import Endpoint
from tests.support.stack import probe, turn

JSON = '{"reply": "ёж"}'
UTF8 = JSON.encode()


def get(path="/", headers=None, query=None):
    return Request("GET", path, headers or {}, query or {}, None, None, ())


def carrier_of(**keys):
    link = Link(**keys)
    return HttpCarrier(link, Dialer(link, 10))


def answer_to(stack, head, body):
    raw = b"HTTP/1.1 200 OK\r\n" + head.encode() + b"\r\n\r\n" + body
    stack.routes["/"] = lambda request: (request.wfile.write(raw), request.hang_up())[1]
    carrier = carrier_of(url=stack.url)
    with closing(carrier.connection):
        return carrier.exchange(get(), monotonic() + 20, is_read=False)


@pytest.mark.parametrize(
    ("head", "body", "text"),
    [
        ("Content-Type: application/json; charset=ISO-8859-1", UTF8, JSON),
        ("Content-Type: text/html; charset=ISO-8859-1", UTF8, JSON),
        ("Content-Type: application/json; charset=windows-1251", JSON.encode("cp1251"), JSON),
        ('Content-Type: text/plain; Charset="KOI8-R"', "ёж".encode("koi8-r"), "ёж"),
        ("Content-Type: text/plain; charset=utf-16le", "ёж".encode("utf-16le"), "ёж"),
        ("Content-Type: text/plain; charset=utf8mb4", "ёж".encode(), "ёж"),
        ("Content-Type: text/plain; charset=utf-7", b"+2AA-", "?"),
        ("Content-Type: text/plain;\r\n charset=cp1251", "ёж".encode("cp1251"), "ёж"),
        ("Content-Length: 17\r\nContent-Length: 17", UTF8, JSON),
        ("Content-Length: 17, 17", UTF8, JSON),
        ("Content-Encoding: deflate", zlib.compress(UTF8), JSON),
        ("Content-Encoding: deflate", zlib.compress(UTF8, wbits=-15), JSON),
        ("Content-Encoding: deflate, GZIP", gzip.compress(zlib.compress(UTF8), mtime=0), JSON),
        ("Content-Encoding: gzip", gzip.compress(UTF8, mtime=0) + b"\r\n", JSON),
        ("Content-Encoding: gzip", b"", ""),
        ("Content-Encoding: UTF-8", UTF8, JSON),
    ],
)
def test_an_odd_response_is_read(stack, head, body, text):
    assert answer_to(stack, head, body).text == text


@pytest.mark.parametrize(
    ("head", "body", "said"),
    [
        *(
            (f"Content-Type: a/b; charset={name}", UTF8, "not a character set")
            for name in ("base64", "idna", "punycode")
        ),
        ("Content-Length: 17\r\nContent-Length: 2", UTF8, "not HTTP"),
        ("Content-Encoding: gzip", gzip.compress(UTF8, mtime=0)[:-12], "cannot be unpacked"),
        ("Content-Encoding: gzip", gzip.compress(UTF8, mtime=0) * 2, "cannot be unpacked"),
        ("Content-Encoding: gzip", UTF8, "cannot be unpacked"),
        ("Content-Encoding: br", UTF8, "cannot be unpacked"),
    ],
)
def test_a_response_that_cannot_be_read_whole_is_an_error(stack, head, body, said):
    with pytest.raises(CallError, match=said):
        answer_to(stack, head, body)


def test_a_bomb_inside_a_bomb_is_not_unpacked(stack):
    packer = zlib.compressobj(1, wbits=31)
    bomb = gzip.compress(b"".join(packer.compress(bytes(2**20)) for _ in range(200)) + packer.flush())
    tracemalloc.start()
    try:
        with pytest.raises(CallError, match="limit of 32 MiB"):
            answer_to(stack, "Content-Encoding: gzip, gzip", bomb)
        assert tracemalloc.get_traced_memory()[1] < 100 * 2**20
    finally:
        tracemalloc.stop()


def test_a_body_is_read_piece_by_piece_and_outlives_a_silence(stack):
    def drip(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\none\r\n")
        stack.over.wait()
        request.wfile.write(b"3\r\ntwo\r\n0\r\n\r\n")

    stack.routes["/"], deadline = drip, monotonic() + 20
    with closing(Dialer(Link(), 10).open(Endpoint("127.0.0.1", stack.port), deadline)) as stream:
        response = carrier_of(url=stack.url).start(stream, get(), deadline)
        assert response.receive(deadline) == b"one"
        with pytest.raises(TimeoutError):
            response.receive(monotonic() + 0.01)
        stack.over.set()
        assert [response.receive(deadline), response.receive(deadline), response.is_reusable] == [b"two", b"", True]


@pytest.mark.parametrize(
    ("set_cookie", "configured", "proxied", "sent"),
    [
        ("flash=Записала их".encode(), "", False, "flash=Записала их".encode()),
        ("flash=Записала".encode("cp1251"), "", False, "flash=Записала".encode("cp1251")),
        (b'a="%41 b"; HttpOnly', "", False, b'a="%41 b"'),
        (b"id=1; Secure", "", False, b"id=1"),
        (b"id=1; Secure", "", True, b""),
        (b"id=1", "", True, b"id=1"),
        (b"id=1", "token=t; lang=ru", False, b"token=t; lang=ru; id=1"),
        (b"id=new", "id=old; token=t", False, b"token=t; id=new"),
        (b"id=1; Path=/other", "token=t", False, b"token=t"),
        (b"id=1; Max-Age=0", "", False, b""),
    ],
)
def test_a_cookie_comes_back_as_from_a_browser(stack, set_cookie, configured, proxied, sent):
    seen = []

    def route(request):
        seen.append(request.headers.get("cookie", "").encode("latin-1"))
        request.answer({}, 200, {"set-cookie": set_cookie.decode("latin-1")})

    stack.routes["/"] = route
    # As a proxy, the test's own server answers for a name that is not on this machine.
    carrier = carrier_of(url="http://stack.invalid", proxy=stack.url) if proxied else carrier_of(url=stack.url)
    with closing(carrier.connection):
        for _ in range(2):
            carrier.exchange(get(headers={"cookie": configured} if configured else {}), monotonic() + 20, is_read=True)
    assert seen == [configured.encode(), sent]


def test_a_run_keeps_a_russian_cookie_and_outlives_a_false_charset(stack):
    def reply(text):
        headers = {"set-cookie": "flash=Записала".encode().decode("latin-1"), "content-type": f"a/b; charset={text}"}
        stack.request.answer({"reply": "да"}, 200, headers)

    stack.reply = reply
    good = turn("utf-8", reply="да")
    assert stack.run([probe("a", turn("base64", reply="да")), probe("b", good, good)]).statuses == ["error", "pass"]


@pytest.mark.parametrize(
    ("url", "path", "query", "whole"),
    [
        ("http://Stack:80", "", {}, "http://stack/"),
        ("https://me:pw@[::1]:8443/api/", "/a//b/", {}, "https://[::1]:8443/api/a//b/"),
        ("http://дом.invalid/api", "../моё я", {}, "http://xn--d1aqf.invalid/%D0%BC%D0%BE%D1%91%20%D1%8F"),
        ("http://s/?k=1&q=old&flag", "/%2E%2E?k=2", {"q": "a b&"}, "http://s/%2E%2E?flag&k=2&q=a+b%26"),
    ],
)
def test_a_url_is_put_together(url, path, query, whole):
    assert carrier_of(url=url).describe(get(path, query=query)) == f"GET {whole}"
