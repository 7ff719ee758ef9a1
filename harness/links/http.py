"""An HTTP link. Nothing is taken from the environment, and no redirect is followed."""

import base64
import re
from contextlib import suppress
from functools import lru_cache
from time import monotonic
from typing import TYPE_CHECKING
from urllib.parse import SplitResult, parse_qsl, quote, unquote_to_bytes, urlencode, urljoin, urlsplit

from harness import __version__
from harness.base.errors import CallError, Streamed, Unsendable
from harness.links.content import text_of
from harness.links.definition import Link
from harness.links.dialer import FRESH_SECONDS, Connection, Dialer
from harness.links.events import ServerEvents
from harness.links.framing import LengthPrefixed, Lines
from harness.links.inbox import Inbox
from harness.links.messages import Answer, Carrier, Cookies, Reader, Request
from harness.links.streams import Endpoint, Stream
from harness.links.transport import Headers, HttpExchange

if TYPE_CHECKING:
    from harness.links.cookies import CookieJar

_USUAL_HEADERS = {"user-agent": f"probe-harness/{__version__}", "accept": "*/*", "accept-encoding": "identity"}
_LOOPBACK = re.compile(r"(.+\.)?localhost|127(\.\d+){3}|::1")
_SAFE_IN_A_PATH = "!$%&'()*+,/:;=@[\\]^|"
_TLS_SCHEMES = ("https", "wss")
_STREAMS: dict[str, type[ServerEvents | Lines]] = {
    "text/event-stream": ServerEvents,
    "application/x-ndjson": Lines,
    "application/ndjson": Lines,
}
# A server that is hung up on may cancel what it does after its last message, such as saving the turn.
_LINGER_SECONDS = 0.25


class HttpCarrier(Carrier):
    def __init__(self, link: Link, dialer: Dialer) -> None:
        self._link = link
        self._dialer = dialer
        self._cookies: CookieJar | None = None
        self._lasting_cookies: set[str] = set()
        url, proxy = urlsplit(link.url or ""), urlsplit(link.proxy or "")
        self._server = _endpoint(url)
        self._tls = url.scheme in _TLS_SCHEMES
        self._tunnels = bool(link.proxy) and (self._tls or link.is_websocket)
        self._host = str(self._server).removesuffix(":443" if self._tls else ":80")
        self._origin = f"{url.scheme}://{self._host}"
        direct = Endpoint(path=link.socket) if link.socket else self._server
        self._first_hop = _endpoint(proxy) if link.proxy else direct
        self._for_proxy = _credentials("proxy-authorization", proxy)
        self._headers = {"host": self._host, **_USUAL_HEADERS, **_credentials("authorization", url)}
        self._headers |= {} if self._tunnels else self._for_proxy
        self.connection = Connection(dialer.name(self._first_hop), self.connect, idle_limit=FRESH_SECONDS)

    def exchange(self, request: Request, deadline: float, *, is_read: bool, reader: Reader | None = None) -> Answer:
        def talk(stream: Stream) -> tuple[Answer, bool]:
            response = self.start(stream, request, deadline)
            status, headers, redirect = response.status, response.headers, None
            cookies = _cookies_in(response, self._path(request))
            if reader and status < 300:
                reader.read(_inbox(response, deadline), deadline)
                if not (is_read or reader.holds_open):
                    with suppress(OSError, CallError):
                        response.read(min(deadline, monotonic() + _LINGER_SECONDS))
                return Answer(status, "", headers, cookies=cookies), reader.holds_open or response.is_reusable
            if status < 300 and (kind := _media_type(response)) in _STREAMS:
                raise Streamed(f"the answer is a stream ({kind}). Give the call an `until` that fits its last message")
            text = text_of(response.read(deadline), headers.get("content-type", ""))
            if 300 <= status < 400:
                query = headers.get("location", "").partition("#")[0].partition("?")[2]
                redirect = dict(reversed(parse_qsl(query, keep_blank_values=True)))
            failure = f"HTTP {status}" if status >= 400 or reader else ""
            return Answer(status, text, headers, redirect, failure, cookies), response.is_reusable

        return self.connection.exchange(talk, deadline, is_read=is_read)

    def start(self, stream: Stream, request: Request, deadline: float) -> HttpExchange:
        """Sends the request, and leaves the body of its response unread."""
        path = self._path(request)
        about_body, body = _body(request)
        headers = self._headers | about_body | request.headers
        if body or request.method in ("POST", "PUT", "PATCH"):
            headers["content-length"] = str(len(body))
        encoded = {name: value.encode(errors="replace").strip(b" \t") for name, value in headers.items()}
        if self._cookies and (cookie := self._cookies.header(path, encoded.get("cookie", b""))):
            encoded["cookie"] = cookie
        target = self._origin + path if self._link.proxy and not self._tunnels else path
        response = HttpExchange(stream, request.method, target, tuple(encoded.items()), body, deadline)
        self._take_cookies(_cookies_in(response, path))
        return response

    def address(self, request: Request) -> str:
        return self._origin + self._path(request)

    def describe(self, request: Request) -> str:
        return f"{request.method} {self.address(request)} {_body(request)[1].decode()}".strip()

    def keep_cookies(self, cookies: Cookies) -> None:
        self._take_cookies(cookies)
        self._lasting_cookies |= {line.partition("=")[0].strip() for _, line in cookies}

    def forget_cookies(self) -> None:
        if self._cookies:
            self._cookies.keep_only(self._lasting_cookies)

    def _take_cookies(self, cookies: Cookies) -> None:
        for path, line in cookies:
            if not self._cookies:
                from harness.links.cookies import CookieJar

                # Like a browser, it trusts what never leaves this machine.
                is_local = not self._link.proxy and bool(self._link.socket or _LOOPBACK.fullmatch(self._server.host))
                jar = CookieJar(self._host, is_secure=self._tls or is_local)
                # Another read may have made one meanwhile.
                self._cookies = self._cookies or jar
            self._cookies.take(path, line)

    def _path(self, request: Request) -> str:
        return _path_and_query(self._link.url or "", request.path, tuple(request.query.items()))

    def connect(self, deadline: float) -> Stream:
        stream = self._dialer.open(self._first_hop, deadline)
        try:
            if self._tunnels:
                self._tunnel(stream, deadline)
            if not self._tls:
                return stream
            from harness.links.tls import TlsStream

            return TlsStream(stream, self._server.host, self._link.ca_file, deadline)
        except BaseException:
            stream.close()
            raise

    def _tunnel(self, stream: Stream, deadline: float) -> None:
        server = str(self._server)
        headers: Headers = tuple((name, value.encode()) for name, value in {"host": server, **self._for_proxy}.items())
        try:
            status = HttpExchange(stream, "CONNECT", server, headers, b"", deadline).status
        except CallError as error:
            raise OSError(str(error)) from None
        if status >= 300:
            raise OSError(f"the proxy answered HTTP {status}")


def _media_type(response: HttpExchange) -> str:
    return response.headers.get("content-type", "").partition(";")[0].strip().lower()


def _inbox(response: HttpExchange, deadline: float) -> Inbox:
    """An answer that is no stream is one message."""
    if framing := _STREAMS.get(_media_type(response)):
        return Inbox(response, framing(), marks_its_end=response.marks_its_end)
    whole = LengthPrefixed()
    whole.feed(whole.wrap(text_of(response.read(deadline), response.headers.get("content-type", "")).encode()))
    return Inbox(response, whole, marks_its_end=response.marks_its_end)


def _cookies_in(response: HttpExchange, path: str) -> Cookies:
    if "set-cookie" not in response.headers:
        return ()
    return tuple((path, value.decode("latin-1")) for name, value in response.raw_headers if name == b"set-cookie")


def _body(request: Request) -> tuple[dict[str, str], bytes]:
    if request.json is not None:
        return {"content-type": "application/json"}, request.json
    if request.form is not None:
        return {"content-type": "application/x-www-form-urlencoded"}, urlencode(request.form, errors="replace").encode()
    return {}, b""


@lru_cache(maxsize=128)
def _path_and_query(base: str, path: str, query: tuple[tuple[str, str], ...]) -> str:
    """The link's own query stays, except for names that the call gives too."""
    url = urlsplit(base)
    path, _, path_query = path.partition("#")[0].partition("?")
    joined = f"{url.path.rstrip('/')}/{path.lstrip('/')}" if path else url.path or "/"
    # Kept as written where possible: `?return_response` is not the same as `?return_response=` everywhere.
    replaced = {name for name, _ in (*query, *parse_qsl(path_query, keep_blank_values=True))}
    kept = [pair for pair in url.query.split("&") if pair.partition("=")[0] not in replaced]
    try:
        whole_query = quote("&".join(filter(None, [*kept, path_query, urlencode(query)])), _SAFE_IN_A_PATH + "?`{}")
        # Joining resolves `..`.
        resolved = urljoin("http://_", "/." + quote(joined, _SAFE_IN_A_PATH)).removeprefix("http://_")
    except UnicodeError as error:
        raise Unsendable(f"the URL is not valid: {error}") from None
    return f"{resolved}?{whole_query}" if whole_query else resolved


def _endpoint(url: SplitResult) -> Endpoint:
    host = url.hostname or ""
    try:
        return Endpoint(host.encode("idna").decode(), url.port or (443 if url.scheme in _TLS_SCHEMES else 80))
    except UnicodeError as error:
        raise Unsendable(f"the URL is not valid: {error}") from None


def _credentials(header: str, url: SplitResult) -> dict[str, str]:
    if not (url.username or url.password):
        return {}
    return {header: "Basic " + base64.b64encode(unquote_to_bytes(f"{url.username}:{url.password or ''}")).decode()}
