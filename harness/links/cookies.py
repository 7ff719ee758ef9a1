"""A probe's cookies, in httpx's jar. The jar takes only ASCII, so all that enters it is percent-encoded."""

import string
import threading
import warnings
from urllib.parse import quote, unquote_to_bytes

import httpx

from harness.base.errors import CallError

_PLAIN = string.punctuation.replace("%", " \t")
# Neither a jar nor the filter of warnings is safe for two threads.
_LOCK = threading.Lock()


class CookieJar:
    def __init__(self, host: str, *, is_secure: bool) -> None:
        self._cookies = httpx.Cookies()
        self._origin = f"{'https' if is_secure else 'http'}://{host}"

    def take(self, path: str, line: str) -> None:
        lines = [("set-cookie", quote(line, _PLAIN, "latin-1"))]
        # Over a cookie that it cannot read, the jar prints a traceback.
        with _LOCK, warnings.catch_warnings(action="ignore"):
            self._cookies.extract_cookies(httpx.Response(200, headers=lines, request=self._request(path)))

    def keep_only(self, names: set[str]) -> None:
        for cookie in list(self._cookies.jar):
            if unquote_to_bytes(cookie.name).decode("latin-1") not in names:
                self._cookies.jar.clear(cookie.domain, cookie.path, cookie.name)

    def header(self, path: str, configured: bytes) -> bytes:
        """The target's own cookies stay, except for those that the stack has set anew."""
        with _LOCK:
            self._cookies.set_cookie_header(request := self._request(path))
        kept = [unquote_to_bytes(pair) for pair in request.headers.get("cookie", "").split("; ")]
        names = {pair.partition(b"=")[0] for pair in kept}
        own = [pair for pair in map(bytes.strip, configured.split(b";")) if pair.partition(b"=")[0] not in names]
        return b"; ".join(filter(None, own + kept))

    def _request(self, path: str) -> httpx.Request:
        try:
            return httpx.Request("GET", self._origin + quote(path.partition("?")[0], _PLAIN))
        except (httpx.InvalidURL, UnicodeError) as error:
            raise CallError(f"cookies cannot be kept for this URL: {error}") from None
