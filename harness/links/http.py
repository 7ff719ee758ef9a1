"""HTTP with httpx. Nothing is taken from the environment, and no redirect is followed."""

import base64
from functools import lru_cache

import httpx

from harness import __version__
from harness.base.errors import Dropped, Unsendable
from harness.links.definition import Link
from harness.links.dialer import FRESH_SECONDS, Connection, Dialer
from harness.links.messages import Answer, Carrier, Request
from harness.links.streams import Endpoint, Stream
from harness.links.transport import Incoming, StreamTransport, request_head

_USUAL_HEADERS = {"user-agent": f"probe-harness/{__version__}", "accept": "*/*", "accept-encoding": "identity"}


class HttpCarrier(Carrier):
    def __init__(self, link: Link, dialer: Dialer) -> None:
        self._link = link
        self._dialer = dialer
        self._cookies: httpx.Cookies | None = None
        base = _url(link.url or "", "", ())
        self._server = _endpoint(base)
        self._tls = base.scheme == "https"
        self._headers = {
            "user-agent": f"probe-harness/{__version__}",
            "accept": "*/*",
            "accept-encoding": "identity",
        }
        self._headers = {"host": base.netloc.decode(), **_USUAL_HEADERS, **_credentials("authorization", base)}
        # Calls repeat, and building their headers would cost more than sending them.
        self._headers_for = lru_cache(maxsize=512)(self._make_headers)
        self._first_hop = Endpoint(path=link.socket) if link.socket else self._server
        self._proxy_headers = {}
        if link.proxy:
            proxy = _url(link.proxy, "", ())
            self._first_hop = _endpoint(proxy)
            self._proxy_headers = _credentials("proxy-authorization", proxy)
        if not self._tls:
            self._headers |= self._proxy_headers
        self.connection = Connection(dialer.name(self._first_hop), self._connect, idle_limit=FRESH_SECONDS)
        self._transport = StreamTransport(self.connection, absolute_targets=bool(link.proxy) and not self._tls)

    def exchange(self, request: Request, deadline: float, *, is_read: bool) -> Answer:
        content_type, body = _body(request)
        outgoing = httpx.Request(
            request.method,
            _url(self._link.url or "", request.path, tuple(request.query.items())),
            headers=self._headers_for(tuple(request.headers.items()), request.method, content_type, len(body)),
            stream=httpx.ByteStream(body),
            cookies=self._cookies,
            extensions={"deadline": deadline, "is_read": is_read},
        )
        response = self._transport.handle_request(outgoing)
        assert isinstance(response.stream, httpx.ByteStream)
        status, received = response.status_code, dict(response.headers.items())
        text = b"".join(response.stream).decode(_charset(received.get("content-type", "")), "replace")
        if "set-cookie" in received:
            self._cookies = self._cookies or httpx.Cookies()
            self._cookies.extract_cookies(response)
        redirect = None
        if 300 <= status < 400:
            query = received.get("location", "").partition("#")[0].partition("?")[2]
            redirect = dict(httpx.QueryParams(query))
        return Answer(status, text, received, redirect, f"HTTP {status}" if status >= 400 else "")

    def describe(self, request: Request) -> str:
        url = _url(self._link.url or "", request.path, tuple(request.query.items()))
        return f"{request.method} {url.copy_with(username=None, password=None)} {_body(request)[1].decode()}".strip()

    def forget_cookies(self) -> None:
        self._cookies = None

    def _make_headers(
        self, own: tuple[tuple[str, str], ...], method: str, content_type: str, length: int
    ) -> httpx.Headers:
        headers = self._headers | ({"content-type": content_type} if content_type else {}) | dict(own)
        if length or method in ("POST", "PUT", "PATCH"):
            headers["content-length"] = str(length)
        return httpx.Headers(headers, encoding="utf-8")

    def _connect(self, deadline: float) -> Stream:
        stream = self._dialer.open(self._first_hop, deadline)
        if not self._tls:
            return stream
        from harness.links.tls import TlsStream

        try:
            if self._link.proxy:
                self._tunnel(stream, deadline)
            return TlsStream(stream, self._server.host, self._link.ca_file, deadline)
        except BaseException:
            stream.close()
            raise

    def _tunnel(self, stream: Stream, deadline: float) -> None:
        host = self._server.host
        authority = f"{f'[{host}]' if ':' in host else host}:{self._server.port}"
        headers = httpx.Headers({"host": authority, **self._proxy_headers})
        stream.send(request_head("CONNECT", authority.encode(), headers.raw), deadline)
        try:
            status = Incoming().read(stream, deadline, head_only=True).status
        except Dropped as error:
            raise OSError(str(error)) from None
        if status != 200:
            raise OSError(f"the proxy answered HTTP {status}")


def _body(request: Request) -> tuple[str, bytes]:
    if request.json is not None:
        return "application/json", request.json
    if request.form is not None:
        return "application/x-www-form-urlencoded", str(httpx.QueryParams(request.form)).encode()
    return "", b""


@lru_cache(maxsize=32)
def _charset(content_type: str) -> str:
    return httpx.Response(200, headers=[(b"content-type", content_type.encode())]).encoding or "utf-8"


@lru_cache(maxsize=128)
def _url(base: str, path: str, query: tuple[tuple[str, str], ...]) -> httpx.URL:
    """The link's own query stays, except for names that the call gives too."""
    try:
        url = httpx.URL(base)
        path, _, path_query = path.partition("?")
        own_path, _, own_query = url.raw_path.decode().partition("?")
        joined = f"{own_path.rstrip('/')}/{path.lstrip('/')}" if path else own_path
        # Kept as written where possible: `?return_response` is not the same as `?return_response=` everywhere.
        replaced = {name for name, _ in query} | httpx.QueryParams(path_query).keys()
        kept = [pair for pair in own_query.split("&") if pair.partition("=")[0] not in replaced]
        whole_query = "&".join(filter(None, [*kept, path_query, str(httpx.QueryParams(query))]))
        return httpx.URL(f"{url.copy_with(raw_path=b'/', fragment=None)}{joined[1:]}{whole_query and '?'}{whole_query}")
    except (httpx.InvalidURL, UnicodeError) as error:
        raise Unsendable(f"the URL is not valid: {error}") from None


def _endpoint(url: httpx.URL) -> Endpoint:
    return Endpoint(url.raw_host.decode(), url.port or (443 if url.scheme == "https" else 80))


def _credentials(header: str, url: httpx.URL) -> dict[str, str]:
    if not url.userinfo:
        return {}
    return {header: "Basic " + base64.b64encode(f"{url.username}:{url.password}".encode()).decode()}
