"""Makes calls: fills the request, sends it over its link, and retries only what is safe to retry."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from time import monotonic, time
from typing import Any
from urllib.parse import quote

from msgspec import UNSET, json

from harness.base import limits
from harness.base.errors import CallError, Dropped, NotSent, TimedOut, Unsendable
from harness.base.text import as_json, as_text, clip
from harness.base.waiting import keep_trying
from harness.links.definition import Link
from harness.links.dialer import Dialer
from harness.links.messages import Carrier, Request
from harness.probe.placeholders import Variables, fill, fill_text
from harness.target.definition import Call
from harness.target.expressions import compiled, names_read
from harness.target.loading import Target
from harness.target.response import Response

_FAILURE_KEYS = {"error": True, "errors": True, "ok": False, "success": False}
_READ_ATTEMPTS = 3
# A link that has not answered once is more likely off or misnamed than restarting.
_FIRST_CONTACT_SECONDS = 1.5
_TOO_MANY_REQUESTS = 429
# The least wait after each 429 in a row.
_BACK_OFF_SECONDS = (0.25, 0.5, 1, 2, 4)


class Rejected(CallError):
    """The stack answered, with a status that means failure."""

    def __init__(self, message: str, response: Response) -> None:
        super().__init__(message)
        self.response = response


class RateLimited(Rejected):
    """HTTP 429. The request may be made again after `seconds`."""

    def __init__(self, message: str, response: Response, seconds: float) -> None:
        super().__init__(message, response)
        self.seconds = seconds


class Caller:
    def __init__(self, target: Target) -> None:
        self.reached: set[str] = set()
        # Until then, a link that has not answered yet may still be starting.
        self.up_by = 0.0
        self._target = target
        self._dialers: dict[str, Dialer] = {}
        self._carriers: dict[str, Carrier] = {}
        self._limited_in_a_row: Counter[tuple[str, str]] = Counter()

    def patience(self, link: str) -> float:
        patience = self._target.file.patience
        if link in self.reached:
            return patience
        return max(min(patience, _FIRST_CONTACT_SECONDS), self.up_by - monotonic())

    def request(self, call: Call, variables: Variables) -> Request:
        link_headers = self._target.file.links[call.link].headers
        has_body = call.json is not UNSET or call.form is not None
        return Request(
            (call.method or ("POST" if has_body else "GET")).upper(),
            fill_text(call.path, variables, _quote_segment),
            {name.lower(): fill_text(value, variables) for name, value in (link_headers | call.headers).items()},
            _texts(call.query, variables),
            None if call.json is UNSET else json.encode(fill(call.json, variables)),
            None if call.form is None else _texts(call.form, variables),
            tuple(fill_text(as_text(word), variables) for word in call.args),
        )

    def send(self, call: Call, request: Request, *, is_read: bool, patient: bool = True) -> Response:
        """A request that never left is tried again while the target's patience lasts; so, briefly, is a read.

        A read also waits out a rate limit, up to its timeout in all.
        """
        started, patience = monotonic(), self.patience(call.link) if patient else 0
        failures: list[CallError] = []
        responses: list[Response] = []

        def attempt() -> float | None:
            try:
                responses.append(self._once(call, request, is_read=is_read))
            except CallError as error:
                failures.append(error)
                waited, pause = monotonic() - started, min(0.025 * 2 ** min(len(failures), 5), 0.5)
                if isinstance(error, RateLimited):
                    pause = error.seconds
                    again = is_read and waited + pause <= (call.timeout or self._target.file.timeout)
                elif isinstance(error, NotSent):
                    again = is_outage(error) and waited < patience
                else:
                    again = is_read and is_outage(error) and not isinstance(error, TimedOut)
                    again = again and sum(map(is_outage, failures)) < _READ_ATTEMPTS
                if again:
                    return pause
                raise
            return None

        keep_trying(attempt)
        return responses[0]

    def dialer(self, link: str) -> Dialer:
        if link not in self._dialers:
            self._dialers[link] = Dialer(self._target.file.links[link], self._target.file.timeout)
        return self._dialers[link]

    def carrier(self, link: str) -> Carrier:
        if link not in self._carriers:
            self._carriers[link] = _kind(self._target.file.links[link])(
                self._target.file.links[link], self.dialer(link)
            )
        return self._carriers[link]

    def forget_cookies(self) -> None:
        for carrier in self._carriers.values():
            carrier.forget_cookies()

    def close(self) -> None:
        for carrier in self._carriers.values():
            carrier.connection.close()
        for dialer in self._dialers.values():
            dialer.close()

    def _once(self, call: Call, request: Request, *, is_read: bool) -> Response:
        carrier = self.carrier(call.link)
        timeout = call.timeout or self._target.file.timeout
        try:
            answer = carrier.exchange(request, monotonic() + timeout, is_read=is_read)
        except TimedOut as error:
            raise TimedOut(f"{error} in {timeout:g} s") from None
        ms = round((monotonic() - carrier.connection.sent_at) * 1000, 2)
        response = Response(answer, ms, self._target.secrets)
        in_a_row = self._limited_in_a_row.pop((call.link, call.path), 0)
        if answer.failure:
            problem = f"{carrier.connection.name} gave {answer.failure}: {response.excerpt()}"
            if answer.status != _TOO_MANY_REQUESTS:
                raise Rejected(problem, response)
            self._limited_in_a_row[call.link, call.path] = min(in_a_row + 1, len(_BACK_OFF_SECONDS) - 1)
            raise RateLimited(problem, response, max(_retry_after(answer.headers), _BACK_OFF_SECONDS[in_a_row]))
        self.reached.add(call.link)
        return response


def require_ok(call: Call, response: Response) -> Response:
    """Without an `ok` of its own, a call fails on the usual ways to report a failure under a good status."""
    if call.ok:
        if not response.flag("ok", call.ok):
            raise Rejected(f"ok: `{call.ok}` is false", response)
        return response
    body = response.view["body"]
    if isinstance(body, dict) and not body.keys().isdisjoint(_FAILURE_KEYS):
        for key, means_failure in _FAILURE_KEYS.items():
            if key in body and body[key] is not None and bool(body[key]) == means_failure:
                said = clip(response.secrets.hide(as_json(body[key])), 200)
                problem = f'the stack answered "{key}": {said}. If that is no failure, give the call an `ok`'
                raise Rejected(problem, response)
    if response.answer.redirect is not None and reads_only_the_body(call):
        raise Rejected(
            f"the stack answered with a redirect (HTTP {response.answer.status}), which is not followed", response
        )
    return response


def reads_only_the_body(call: Call) -> bool:
    # A store's `key` is read from a row, and not from the response.
    read = (names_read(compiled(text)) for key, text in call.expressions().items() if key != "key")
    return all(names.isdisjoint(("status", "headers", "redirect", "@")) for names in read)


def is_outage(error: BaseException) -> bool:
    """The stack is down or overloaded, as opposed to answering in a way that the target does not expect."""
    if isinstance(error, Rejected):
        # Below 200 it is a program's exit code.
        return error.response.answer.status >= 500 or 0 < error.response.answer.status < 200
    return isinstance(error, NotSent | Dropped | TimedOut) and not isinstance(error, Unsendable)


def is_refusal(error: BaseException) -> bool:
    """The credentials are wrong. Trying on can get this machine banned."""
    return isinstance(error, Rejected) and error.response.answer.status in (401, 403)


def _retry_after(headers: Mapping[str, str]) -> float:
    """Seconds, or 0 if it cannot be read. A date is held against the server's own clock."""
    from email.utils import mktime_tz, parsedate_tz

    asked, seconds = headers.get("retry-after", ""), 0.0
    with suppress(ValueError, OverflowError):
        date, now = parsedate_tz(asked), parsedate_tz(headers.get("date", ""))
        seconds = mktime_tz(date) - (mktime_tz(now) if now else time()) if date else float(asked)
    return min(seconds, limits.WAIT_SECONDS) if seconds > 0 else 0


def _kind(link: Link) -> Callable[[Link, Dialer], Carrier]:
    if link.url:
        from harness.links.http import HttpCarrier

        return HttpCarrier
    from harness.links.framed import FramedCarrier
    from harness.links.oneshot import OneShotCarrier

    return FramedCarrier if link.framing else OneShotCarrier


def _texts(template: dict[str, Any], variables: Variables) -> dict[str, str]:
    """A null, such as the first page's cursor, is left out."""
    filled = ((name, fill(value, variables)) for name, value in template.items())
    return {name: as_text(value) for name, value in filled if value is not None}


def _quote_segment(text: str) -> str:
    # A segment of only dots would walk up the path.
    return quote(text, safe="").replace(".", "%2E")
