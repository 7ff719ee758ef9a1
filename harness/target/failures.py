"""Tells an answer that reports a failure, and what kind of failure an error is."""

from collections.abc import Container
from typing import Any

from harness.base.errors import CallError, Dropped, NotSent, TimedOut, Unsendable
from harness.base.text import as_json, clip
from harness.links.call import Call
from harness.target.expressions import compiled, names_read, walk
from harness.target.response import Response
from harness.target.secrets import Secrets

_FAILURE_KEYS = {"error": True, "errors": True, "ok": False, "success": False}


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


class LoginRefused(Unsendable):
    """A link's `login` was answered, and did not work."""


def require_ok(call: Call, response: Response) -> Response:
    """A call fails on the usual ways to report a failure under a good status, unless its `ok` has the say."""
    view = response.view
    # Over HTTP every message belongs to the answer. A socket may carry the failures of others too.
    if messages := view.get("messages") if response.answer.status else None:
        named = {node["value"] for node in walk(compiled(call.ok)) if node["type"] == "field"} if call.ok else set()
        signs, remedy = (failure_in(one, response.secrets, named) for one in messages), "an `ok` that names that key"
    else:
        signs, remedy = (failure_in(one, response.secrets) for one in [view] if not call.ok), "an `ok`"
    if sign := next(filter(None, signs), ""):
        raise Rejected(f"{sign}. If that is no failure, give the call {remedy}", response)
    if call.ok and not response.flag("ok", call.ok):
        last = f". The last message is {clip(response.secrets.hide(as_json(view['body'])), 200)}" if messages else ""
        raise Rejected(f"ok: `{call.ok}` is false{last}", response)
    if not call.ok and response.answer.redirect is not None and reads_only_the_body(call):
        raise Rejected(f"the response is a redirect (HTTP {response.answer.status}), which is not followed", response)
    return response


def failure_in(message: dict[str, Any], secrets: Secrets, excused: Container[str] = ()) -> str:
    body = message["body"]
    if isinstance(body, dict) and not body.keys().isdisjoint(_FAILURE_KEYS):
        for key, means_failure in _FAILURE_KEYS.items():
            if key not in excused and body.get(key) is not None and bool(body[key]) == means_failure:
                return f'the response has "{key}": {clip(secrets.hide(as_json(body[key])), 200)}'
    if message.get("event") == "error" and "event" not in excused:
        return f'the response has the event "error": {clip(secrets.hide(as_json(body)), 200)}'
    return ""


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
    return isinstance(error, LoginRefused) or (
        isinstance(error, Rejected) and error.response.answer.status in (401, 403)
    )
