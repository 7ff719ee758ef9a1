"""What the links' logins have given. It lasts for the run, and is secret."""

import re
import threading
from collections import Counter
from collections.abc import Callable
from typing import Any

from harness.base.errors import CallError, NotSent
from harness.links.call import Call, Login
from harness.links.messages import Cookies
from harness.probe.placeholders import names_in
from harness.target.failures import LoginRefused, RateLimited, is_outage, require_ok
from harness.target.loading import Target
from harness.target.response import Response
from harness.target.secrets import SHORTEST_TOKEN
from harness.target.written_secrets import learn_tokens

_SESSION_COOKIE = re.compile("sid|sess|token|auth|jwt", re.IGNORECASE)


class Logins:
    def __init__(self, target: Target) -> None:
        self._links = target.file.links
        self._secrets = target.secrets
        self.calls = {name: link.login for name, link in self._links.items() if link.login}
        self.kept: dict[str, Any] = dict.fromkeys(name for login in self.calls.values() for name in login.keep)
        # By link, once it has logged in.
        self.cookies: dict[str, Cookies] = {}
        self.made: Counter[str] = Counter()
        self.lock = threading.RLock()
        self._refusals: dict[str, str] = {}

    def on_each_connection(self, link: str) -> Login | None:
        login = self.calls.get(link)
        return login if login and self._links[login.link].is_websocket else None

    def needed_by(self, call: Call) -> list[str]:
        """The links that log in over HTTP for this call: its own, and those whose kept names it uses."""
        used = set(names_in([call.template(), self._links[call.link].headers]))
        return [
            link
            for link, login in self.calls.items()
            if (link == call.link or not used.isdisjoint(login.keep)) and not self.on_each_connection(link)
        ]

    def headers(self, call: Call) -> dict[str, str]:
        """The link's own, without one that needs a token which is not there, or is just being replaced."""
        headers = self._links[call.link].headers
        if not self.kept:
            return headers
        missing = {name for name, value in self.kept.items() if value is None}
        missing.update(call.keep if isinstance(call, Login) else ())
        return {name: value for name, value in headers.items() if missing.isdisjoint(names_in(value))}

    def make(self, link: str, send: Callable[[], Response]) -> None:
        """Whatever fails here, the request that needed it has not left. A refused login is never made again."""
        if link in self._refusals:
            raise LoginRefused(self._refusals[link])
        try:
            with self.lock:
                self._take(link, send())
        except CallError as error:
            problem = f'the login of link "{link}" failed: {error}'
            if is_outage(error) or isinstance(error, RateLimited):
                raise NotSent(problem) from None
            self._refusals[link] = problem
            raise LoginRefused(problem) from None

    def learn_cookies(self, cookies: Cookies) -> None:
        """A stack may renew a login's cookie, or start a session, in any response."""
        with self.lock:
            of_logins = {name for given in self.cookies.values() for name, _ in _pairs(given)}
            for name, value in _pairs(cookies):
                if (name in of_logins or _SESSION_COOKIE.search(name)) and len(value) >= SHORTEST_TOKEN:
                    self._secrets.add(value, is_passing=True)

    def _take(self, link: str, response: Response) -> None:
        login, cookies = self.calls[link], response.answer.cookies
        # The secrets come first, since the message of a failure may quote the answer.
        learn_tokens([response.view["body"], *(one["body"] for one in response.messages or ())], self._secrets)
        self._secrets.add_texts([value for _, value in _pairs(cookies)])
        kept = require_ok(login, response).kept(login.keep, [name for name in login.keep if self.kept[name] is None])
        self._secrets.add_texts(kept)
        self.kept = self.kept | kept
        self.made[link] += 1
        self.cookies[link] = cookies


def _pairs(cookies: Cookies) -> list[tuple[str, str]]:
    pairs = (line.partition(";")[0].partition("=") for _, line in cookies)
    return [(name.strip(), value.strip('" ')) for name, _, value in pairs]
