"""HTTP with httpx. Nothing is taken from the environment, and no redirect is followed."""

import base64
from functools import lru_cache

import httpx

from harness import __version__
from harness.errors import CallError, Dropped
from harness.target.definition import Link
from harness.target.links.dialer import FRESH_SECONDS, Connection, Dialer
from harness.target.links.messages import Answer, Carrier, Request
from harness.target.links.streams import Endpoint, Stream
from harness.target.links.transport import Incoming, StreamTransport, request_head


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
        self._headers |= _credentials("authorization", base)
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
        headers = self._headers | request.headers
        if request.json is not None:
            headers.setdefault("content-type", "application/json")
        outgoing = httpx.Request(
            request.method,
            _url(self._link.url or "", request.path, tuple(request.query.items())),
            headers=[(name.encode(), value.encode()) for name, value in headers.items()],
            content=request.json,
            data=request.form,
            cookies=self._cookies,
            extensions={"deadline": deadline, "is_read": is_read},
        )
        response = self._transport.handle_request(outgoing)
        response.read()
        status, received = response.status_code, dict(response.headers.items())
        if "set-cookie" in received:
            self._cookies = self._cookies or httpx.Cookies()
            self._cookies.extract_cookies(response)
        redirect = None
        if 300 <= status < 400:
            query = received.get("location", "").partition("#")[0].partition("?")[2]
            redirect = dict(httpx.QueryParams(query))
        return Answer(status, response.text, received, redirect, f"HTTP {status}" if status >= 400 else "")

    def describe(self, request: Request) -> str:
        url = _url(self._link.url or "", request.path, tuple(request.query.items()))
        body = request.json.decode() if request.json else str(httpx.QueryParams(request.form or {}))
        return f"{request.method} {url.copy_with(username=None, password=None)} {body}".strip()

    def forget_cookies(self) -> None:
        self._cookies = None

    def _connect(self, deadline: float) -> Stream:
        stream = self._dialer.open(self._first_hop, deadline)
        if not self._tls:
            return stream
        from harness.target.links.tls import TlsStream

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
        raise CallError(f"not sent: the URL is not valid: {error}") from None


def _endpoint(url: httpx.URL) -> Endpoint:
    return Endpoint(url.raw_host.decode(), url.port or (443 if url.scheme == "https" else 80))


def _credentials(header: str, url: httpx.URL) -> dict[str, str]:
    if not url.userinfo:
        return {}
    return {header: "Basic " + base64.b64encode(f"{url.username}:{url.password}".encode()).decode()}
