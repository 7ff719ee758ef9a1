"""Makes calls: fills the request, sends it over its link, and retries only what is safe to retry."""

from collections.abc import Callable
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from msgspec import UNSET, json

from harness.base.errors import CallError, Dropped, NotSent, TimedOut, Unsendable
from harness.base.text import as_json, as_text, clip
from harness.links.definition import Link
from harness.links.dialer import Dialer
from harness.links.messages import Carrier, Request
from harness.probe.placeholders import Variables, fill, fill_text
from harness.target.definition import Call
from harness.target.expressions import compiled, names_read
from harness.target.loading import Target
from harness.target.response import Response

if TYPE_CHECKING:
    from tenacity import RetryCallState

_FAILURE_KEYS = {"error": True, "errors": True, "ok": False, "success": False}
_READ_ATTEMPTS = 3
# A link that has not answered once is more likely off or misnamed than restarting.
_FIRST_CONTACT_SECONDS = 1.5


class Rejected(CallError):
    """The stack answered, with a status that means failure."""

    def __init__(self, message: str, response: Response) -> None:
        super().__init__(message)
        self.response = response


class Caller:
    def __init__(self, target: Target) -> None:
        self.reached: set[str] = set()
        # Until then, a link that has not answered yet may still be starting.
        self.up_by = 0.0
        self._target = target
        self._dialers: dict[str, Dialer] = {}
        self._carriers: dict[str, Carrier] = {}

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
        """A request that never left is tried again while the target's patience lasts; so, briefly, is a read."""
        give_up = monotonic() + (self.patience(call.link) if patient else 0)
        try:
            return self._once(call, request, is_read=is_read)
        except CallError as error:
            if not _may_retry(error, is_read=is_read) or (isinstance(error, NotSent) and monotonic() >= give_up):
                raise
        import tenacity

        def is_over(state: "RetryCallState") -> bool:
            never_left = state.outcome is not None and isinstance(state.outcome.exception(), NotSent)
            return monotonic() >= give_up if never_left else state.attempt_number + 1 >= _READ_ATTEMPTS

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(partial(_may_retry, is_read=is_read)),
            wait=tenacity.wait_exponential(multiplier=0.05, max=0.5),
            stop=is_over,
            reraise=True,
        )
        return retrying(self._once, call, request, is_read=is_read)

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
        if answer.failure:
            raise Rejected(f"{carrier.connection.name} gave {answer.failure}: {response.excerpt()}", response)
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


def _may_retry(error: BaseException, *, is_read: bool) -> bool:
    return is_outage(error) and (isinstance(error, NotSent) or (is_read and not isinstance(error, TimedOut)))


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
