"""Makes calls: fills the request, sends it over its link, and retries only what is safe to retry."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from time import monotonic, time

from harness.base import limits
from harness.base.errors import CallError, Dropped, NotSent, TimedOut, Unsendable
from harness.base.text import clip, plural
from harness.base.waiting import keep_trying
from harness.links.call import Login
from harness.links.definition import Link
from harness.links.dialer import Dialer, describe_cause
from harness.links.inbox import Channel
from harness.links.messages import Answer, Carrier, Cookies, Request
from harness.probe.placeholders import Variables
from harness.target.definition import Call, Store
from harness.target.failures import RateLimited, Rejected, is_outage
from harness.target.filling import COUNTED, Filler
from harness.target.loading import Target
from harness.target.logins import Logins
from harness.target.reading import MessageReader
from harness.target.response import Response
from harness.target.written_secrets import learn_tokens

_READ_ATTEMPTS = 3
# A link that has not answered once is more likely off or misnamed than restarting.
_FIRST_CONTACT_SECONDS = 1.5
_HURRIED_SECONDS = 5
_UNAUTHORIZED = 401
_TOO_MANY_REQUESTS = 429
# The least wait after each 429 in a row.
_BACK_OFF_SECONDS = (0.25, 0.5, 1, 2, 4)


class Caller:
    def __init__(self, target: Target, beside: "Caller | None" = None) -> None:
        """`beside` lends its logins and its ways into containers."""
        self.reached: set[str] = beside.reached if beside else set()
        # Until then, a link that has not answered yet may still be starting.
        self.up_by = 0.0
        # The run is being stopped, so a read that hangs is not waited for as long as usual.
        self.is_hurried = False
        self.was_rate_limited = False
        self._target = target
        self._filler: Filler = beside._filler if beside else Filler()
        self._logins: Logins = beside._logins if beside else Logins(target)
        self._dialers: dict[str, Dialer] = beside._dialers if beside else {}
        self._is_borrower = beside is not None
        # By link and lane. A lane is for calls that cannot use the link's other connections.
        self._carriers: dict[tuple[str, str], Carrier] = {}
        self._login_cookies: dict[Carrier, Cookies] = {}
        # The held connection that the conversation was last on, and its address.
        self._spoken_on: tuple[object, object] | None = None
        self._limited_in_a_row: Counter[tuple[str, str]] = Counter()
        self._last_retry_at = self._slowest_read_seconds = 0.0
        self._keeps_connections = True

    def patience(self, link: str) -> float:
        patience = self._target.file.patience
        if link in self.reached:
            return patience
        return max(min(patience, _FIRST_CONTACT_SECONDS), self.up_by - monotonic())

    def request(self, call: Call, variables: Variables) -> Request:
        if self._logins.kept:
            variables = {**variables, **self._logins.kept}
        return self._filler.request(call, self._logins.headers(call), variables)

    def send(self, call: Call, request: Request, *, is_read: bool, patient: bool = True) -> Response:
        """A request that never left is tried again while the target's patience lasts; so, briefly, is a read.

        A read also waits out a rate limit, up to its timeout in all.
        """
        started, patience = monotonic(), self.patience(call.link) if patient else 0
        failures: list[CallError] = []
        responses: list[Response] = []

        def attempt() -> float | None:
            try:
                responses.append(self._logged_in(call, request, is_read=is_read))
            except CallError as error:
                failures.append(error)
                waited, pause = monotonic() - started, min(0.025 * 2 ** min(len(failures), 5), 0.5)
                if isinstance(error, RateLimited):
                    # Reads that were refused together come back one by one.
                    pause = max(error.seconds, self._last_retry_at + _BACK_OFF_SECONDS[0] - monotonic())
                    self._last_retry_at = monotonic() + pause * is_read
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
            self._dialers.setdefault(link, Dialer(self._target.file.links[link], self._target.file.timeout))
        return self._dialers[link]

    def carrier(self, link: str, lane: str = "") -> Carrier:
        if (link, lane) not in self._carriers:
            definition = self._target.file.links[link]
            self._carriers.setdefault((link, lane), _kind(definition)(definition, self.dialer(link)))
        return self._carriers[link, lane]

    def stop_keeping_connections(self) -> None:
        """A server that takes one connection at a time answers the next only when we close the last."""
        self._keeps_connections = False
        self._close_idle_connections()

    def _close_idle_connections(self) -> None:
        """All but those on which a conversation lives, or a store listens."""
        for (link, lane), carrier in list(self._carriers.items()):
            if not (lane or self._target.file.links[link].is_held):
                carrier.connection.close()

    def hang_up(self, call: Call) -> None:
        if carrier := self._carriers.get((call.link, self._lane(call))):
            carrier.connection.close()

    def release_conversation(self) -> None:
        """What is said next needs nothing of what was said before, so it may go over a new connection."""
        self._spoken_on = None

    def forget_cookies(self) -> None:
        for carrier in self._carriers.values():
            carrier.forget_cookies()

    def close(self) -> None:
        for carrier in list(self._carriers.values()):
            carrier.connection.close()
        for dialer in [] if self._is_borrower else list(self._dialers.values()):
            dialer.close()

    def _lane(self, call: Call) -> str:
        if isinstance(call, Store) and call.listen:
            return f"listener {id(call)}"
        is_elsewhere = (call.path or call.query) and self._target.file.links[call.link].is_websocket
        return repr((call.path, call.query)) if is_elsewhere else ""

    def _logged_in(self, call: Call, request: Request, *, is_read: bool) -> Response:
        """After a 401 it logs in once more, and sends the request again."""
        if not (links := self._logins.calls and self._logins.needed_by(call)):
            return self._once(call, request, is_read=is_read)

        made = dict.fromkeys(links, 0)
        try:
            return self._once(call, self._after_logins(call, request, made), is_read=is_read)
        except Rejected as error:
            if error.response.answer.status != _UNAUTHORIZED:
                raise
        return self._once(call, self._after_logins(call, request, made), is_read=is_read)

    def _after_logins(self, call: Call, request: Request, stale: dict[str, int]) -> Request:
        """Logs in on each link whose count of logins is still the `stale` one, and brings those counts up to date.

        So several reads that meet a 401 at the same time share one new login.
        """
        with self._logins.lock:
            for link in stale:
                if self._logins.made[link] == stale[link]:
                    login = self._logins.calls[link]
                    send = partial(self._once, login, self._login_request(login, request), is_read=False)
                    self._logins.make(link, send)
                stale[link] = self._logins.made[link]
            carrier, cookies = self.carrier(call.link, self._lane(call)), self._logins.cookies.get(call.link, ())
            if self._login_cookies.get(carrier) is not cookies:
                self._login_cookies[carrier] = cookies
                carrier.keep_cookies(cookies)
            return self.request(call, request.variables)

    def _login_request(self, login: Login, waiting: Request) -> Request:
        return self.request(login, {name: value for name, value in waiting.variables.items() if name not in COUNTED})

    def _prepare(self, call: Call, request: Request, channel: Channel, deadline: float) -> Request:
        if self._is_spoken(call):
            last, self._spoken_on = self._spoken_on, None
            if last and last[0] == _address(call, request) and last[1] is not channel:
                raise Unsendable("the connection was lost during the probe, and its conversation may have gone with it")
        if not (channel.is_new and (login := self._logins.on_each_connection(call.link))):
            return request

        def log_in() -> Response:
            reader = MessageReader(login, self._login_request(login, request))
            try:
                reader.converse(channel, min(deadline, monotonic() + (login.timeout or limits.WAIT_SECONDS)))
            except OSError as error:
                # Many servers refuse a token by closing the connection.
                may_pass = isinstance(error, TimeoutError) or call.link in self._logins.cookies
                raise (Dropped if may_pass else CallError)(describe_cause(error)) from None
            return self._response(Answer(0, "", {}), reader.request, reader, reader.sent_at)

        self._logins.make(call.link, log_in)
        return self.request(call, request.variables)

    def _is_spoken(self, call: Call) -> bool:
        file = self._target.file
        return (call is file.chat or call is file.session) and file.links[call.link].is_held

    def _response(self, answer: Answer, request: Request, reader: MessageReader | None, sent_at: float) -> Response:
        if reader is None or answer.failure:
            return Response(answer, _ms(monotonic() - sent_at), self._target.secrets, request)
        sent_at = reader.sent_at or sent_at
        answer = answer._replace(text=reader.messages[-1]["text"] if reader.messages else "")
        # The wait for silence is no part of the stack's time.
        response = Response(answer, _ms(reader.last_at - sent_at), self._target.secrets, reader.request)
        response.messages, response.inbox = reader.messages, reader.inbox
        response.first_ms = _ms(reader.first_at - sent_at)
        return response

    def _what_came(self, call: Call, reader: MessageReader | None) -> str:
        """A login's messages are not quoted, since their tokens are not yet known as secrets."""
        if not (reader and reader.messages) or isinstance(call, Login):
            return ""
        last = clip(" ".join(self._target.secrets.hide(reader.messages[-1]["text"]).split(maxsplit=200)), 200)
        return f". It sent {plural(len(reader.messages), 'message')}, the last: {last}"

    def _once(self, call: Call, request: Request, *, is_read: bool) -> Response:
        carrier, reader = self.carrier(call.link, self._lane(call)), None
        timeout = call.timeout or self._target.file.timeout
        if is_read and self.is_hurried:
            timeout = min(timeout, round(_HURRIED_SECONDS + 2 * self._slowest_read_seconds))
        listens = isinstance(call, Store) and bool(call.listen)
        if call.until or call.quiet or listens:
            reader = MessageReader(call, request, partial(self._prepare, call, request), holds_open=listens)
        try:
            answer = carrier.exchange(request, monotonic() + timeout, is_read=is_read, reader=reader)
        except CallError as error:
            waited = f" in {timeout:g} s" * isinstance(error, TimedOut)
            error.args = (f"{error}{waited}{self._what_came(call, reader)}",)
            raise
        if reader and reader.inbox and self._is_spoken(call):
            self._spoken_on = _address(call, request), reader.inbox
        response = self._response(answer, request, reader, carrier.connection.timing.sent_at)
        if answer.cookies:
            self._logins.learn_cookies(answer.cookies)
        if not self._keeps_connections:
            self._close_idle_connections()
        in_a_row = self._limited_in_a_row.pop((call.link, call.path), 0)
        if answer.failure:
            if isinstance(call, Login):
                learn_tokens(response.view["body"], response.secrets)
            problem = f"{carrier.connection.name} gave {answer.failure}: {response.excerpt()}"
            if answer.status != _TOO_MANY_REQUESTS:
                raise Rejected(problem, response)
            self.was_rate_limited = True
            self._limited_in_a_row[call.link, call.path] = min(in_a_row + 1, len(_BACK_OFF_SECONDS) - 1)
            raise RateLimited(problem, response, max(_retry_after(answer.headers), _BACK_OFF_SECONDS[in_a_row]))
        self.reached.add(call.link)
        if is_read:
            self._slowest_read_seconds = max(self._slowest_read_seconds, response.ms / 1000)
        return response


def _address(call: Call, request: Request) -> object:
    return call.link, request.path, request.query


def _ms(seconds: float) -> float:
    return round(max(0, seconds) * 1000, 2)


def _retry_after(headers: Mapping[str, str]) -> float:
    """Seconds, or 0 if it cannot be read. A date is held against the server's own clock."""
    from email.utils import mktime_tz, parsedate_tz

    asked, seconds = headers.get("retry-after", ""), 0.0
    with suppress(ValueError, OverflowError):
        date, now = parsedate_tz(asked), parsedate_tz(headers.get("date", ""))
        seconds = mktime_tz(date) - (mktime_tz(now) if now else time()) if date else float(asked)
    return min(seconds, limits.WAIT_SECONDS) if seconds > 0 else 0


def _kind(link: Link) -> Callable[[Link, Dialer], Carrier]:
    if link.is_websocket:
        from harness.links.websocket import WebSocketCarrier

        return WebSocketCarrier
    if link.url:
        from harness.links.http import HttpCarrier

        return HttpCarrier
    from harness.links.framed import FramedCarrier
    from harness.links.oneshot import OneShotCarrier

    return FramedCarrier if link.framing else OneShotCarrier
