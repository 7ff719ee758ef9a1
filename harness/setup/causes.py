"""Names the cause of a failed call: what was sent, what came back, and what to change."""

import re

from harness.base.errors import CallError, Dropped, NotSent, StrayMessage, TimedOut
from harness.base.text import as_json, clip, kind_of, plural
from harness.links.definition import Link
from harness.setup.findings import Finding
from harness.setup.shapes import is_html, outline, outline_stream, suggest, unique_columns
from harness.setup.streams import suggest_until
from harness.setup.tracing import Exchange, TracedStack
from harness.target.definition import Chat, Store
from harness.target.failures import Rejected, failure_in
from harness.target.response import BadValue, Response
from harness.target.stores import BadKey

_TITLE = re.compile(r"<title>([^<]*)", re.IGNORECASE)
_LOGIN = re.compile("log.?in|sign.?in|auth", re.IGNORECASE)
_REPORTED_FAILURE = "Correct the request, such as its method's name or its arguments, unless the stack is at fault."


def explain(stack: TracedStack, place: str, error: CallError) -> Finding:
    """Of the stack's last exchange."""
    exchange = stack.caller.exchanges[-1]
    call, response = exchange.call, exchange.response
    link = stack.file.links[call.link]
    finding = Finding("fail", place, str(error), sent=_sent(stack, exchange))
    if response is None:
        finding.got, finding.change = "no usable answer", _after_silence(error, link)
        return finding
    finding.got = _got(response, link)
    if exchange.is_unended:
        return _unended(finding, exchange, response, link)
    if isinstance(error, Rejected) and (response.answer.status >= 400 or (not link.url and response.answer.status)):
        finding.got += "" if is_html(response) else f": {response.excerpt()}"
        finding.summary, finding.change = _refusal(exchange, response, link)
        return finding
    if response.messages or not isinstance(response.view["body"], str) or response.view["redirect"]:
        finding.shape = outline(response)
    if isinstance(error, Rejected) and not call.ok and response.view["redirect"] is None:
        finding.got += f": {response.excerpt()}"
        finding.change = _REPORTED_FAILURE
    elif isinstance(error, BadValue) or (isinstance(error, Rejected) and not call.ok):
        key = error.key if isinstance(error, BadValue) else next(iter(call.expressions()))
        cause, finding.change = _misread(response, key)
        problem = error.problem if isinstance(error, BadValue) else ""
        finding.summary = "; ".join(filter(None, [cause, problem]))
        if finding.change != _REPORTED_FAILURE:
            finding.suggestions = assignments(key, suggest(response, key, call.expressions()[key]))
        if call.quiet and not call.until:
            finding.suggestions += endings(response)
        if key == "reply" and not (cause or finding.suggestions):
            finding.change += " If the reset phrase is met with silence, write not_null(PATH_OF_A_REPLY, '')."
    elif isinstance(call, Store) and call.rows and isinstance(error, BadKey):
        finding.change = "Set `key` to a column that every row has and no two rows share."
        finding.suggestions = assignments("key", unique_columns(response.value("rows", call.rows)))
    elif isinstance(error, Rejected):
        finding.change = "A response came, and `ok` does not hold. Correct the request, or `ok`."
    else:
        finding.change = "Make the request, `truncated` and `next` agree with the way that the store gives its pages."
    return finding


def assignments(key: str, expressions: list[str]) -> list[str]:
    return [f"{key} = {as_json(expression)}" for expression in expressions]


def endings(response: Response) -> list[str]:
    return assignments("until", suggest_until(response.messages, response.view["request"]) if response.messages else [])


def _unended(finding: Finding, exchange: Exchange, response: Response, link: Link) -> Finding:
    finding.shape = outline_stream(response, is_http=bool(link.url) and not link.is_websocket)
    if sign := failure_in(response.view, response.secrets):
        finding.summary, finding.change = sign, _REPORTED_FAILURE
        return finding
    finding.change = "Make `until` true of the last message of a good answer. Where nothing marks that, give `quiet`."
    finding.suggestions = endings(response)
    if isinstance(exchange.call, Chat):
        finding.suggestions += assignments("reply", suggest(response, "reply", exchange.call.reply))
    elif isinstance(exchange.call, Store):
        finding.change += " For a stream that never ends, give `listen`."
    return finding


def _sent(stack: TracedStack, exchange: Exchange) -> str:
    hide, request = stack.target.secrets.hide, exchange.request
    try:
        # Quoting for a shell would respell a secret.
        line = stack.caller.carrier(exchange.call.link).describe(request._replace(args=tuple(map(hide, request.args))))
    except CallError:
        return "nothing"
    return clip(hide(line), 400) + (f" (headers: {', '.join(request.headers)})" if request.headers else "")


def _got(response: Response, link: Link) -> str:
    view, hide = response.view, response.secrets.hide
    if response.messages is not None:
        return plural(len(response.messages), "message")
    if view["redirect"] is not None:
        body = f"a redirect to {clip(hide(view['headers'].get('location', 'nowhere')).partition('?')[0], 200)}"
    elif is_html(response):
        title = _TITLE.search(hide(response.text))
        body = "an HTML page" + (f" titled {as_json(clip(title[1].strip(), 80))}" if title else "")
    elif isinstance(view["body"], str):
        body = f"text, {len(response.text):,} characters" if response.text.strip() else "an empty body"
    else:
        body = f"JSON, {kind_of(view['body'])}"
    if link.url:
        return f"HTTP {view['status']}, {body}"
    return body if link.framing else f"exit {view['status']}, {body}"


def _after_silence(error: CallError, link: Link) -> str:
    if isinstance(error, StrayMessage):
        return "Give the call an `until`, or make the stack send one message for each request."
    if isinstance(error, NotSent):
        return "Check the link's address or `command`, and that the stack is running."
    if link.is_websocket:
        return "Check the message in `json`, and whether the stack wants a `login` first. See the stack's log."
    if link.framing:
        other = "length" if link.framing == "lines" else "lines"
        return f'The framing may be wrong: try framing = "{other}". If the stack is only slow, raise `timeout`.'
    if isinstance(error, TimedOut):
        return (
            "Raise `timeout` if the stack is only slow. If this address does not speak the link's protocol, correct it."
        )
    if isinstance(error, Dropped) and link.url:
        other = "drop `url` and give `framing`" if link.socket else "correct the port, or try https://"
        return f"If this is no plain HTTP server, {other}. If it is, the request crashed its handler: see its log."
    return "Correct the request, and see the stack's log."


def _refusal(exchange: Exchange, response: Response, link: Link) -> tuple[str, str]:
    status, request = response.answer.status, exchange.request
    if not link.url:
        if status in (126, 127):
            return "the program cannot be run", "Correct `command`, or copy the program in with `install`."
        return "the program failed", "Correct `args` or `command`; what the program said is above."
    if status in (401, 403):
        if request.headers or response.secrets:
            return "the token was refused", (
                "Check that the token is whole and has not expired, and the header's name and prefix (Bearer)."
            )
        return "the stack wants a token, and none was sent", (
            f'Add headers = {{ Authorization = "Bearer ${{TOKEN}}" }} to [links.{exchange.call.link}].'
        )
    if status in (404, 410):
        return "the server has nothing at this path", "Correct `path`. It is appended to the link's `url`."
    if status in (405, 501):
        allowed = response.view["headers"].get("allow")
        return f"wrong method: this path does not take {request.method}", (
            f"Set `method`{f' to one of {allowed}' if allowed else ''}, or correct `path`."
        )
    if status == 429:
        return "the stack or its proxy limits the rate of requests", "Raise that limit for this machine, or `timeout`."
    if status < 500 and status not in (407, 408):
        kinds = "`form` in place of `json`" if request.json else "`json` in place of `form` or `query`"
        return "the stack refused the request's content", f"Check the names of its keys, or try {kinds}."
    return "the stack or its proxy failed on this request, or is busy", "Correct the request, or see the stack's log."


def _misread(response: Response, key: str) -> tuple[str, str]:
    """Why an expression found nothing, when the fault may not be the expression's."""
    view = response.view
    if view["redirect"] is not None:
        if _LOGIN.search(view["headers"].get("location", "").partition("?")[0]):
            return "a redirect to a login page", "Give the link a token or a cookie in `headers`."
        return "a redirect, which is never followed", (
            "If its query holds the answer, read it from `redirect`. Otherwise set `url` and `path` to where it points."
        )
    if response.messages and (key == "reply" or len(response.messages) > 1):
        return "", f"Make `{key}` fit the messages. `messages` is their list, and `body` is that of the last."
    if is_html(response):
        reading = ", or read the reply from the page with select()" if key == "reply" else ""
        return "an HTML page where JSON was expected", (
            f"Many servers send their front page or a login form for any path. Correct `path` or the token{reading}."
        )
    if isinstance(view["body"], str):
        return "the answer is not JSON", (
            "Ask the stack for JSON and nothing else, or take a part of the text with extract(body, 'REGEX')."
        )
    # A call with an `ok` of its own, as every check has, is not rejected for an `error`.
    body = view["body"] if isinstance(view["body"], dict) else {}
    if body.get("error") or body.get("status") in ("error", "fail", "failed"):
        return f"the response reports a failure: {response.excerpt()}", _REPORTED_FAILURE
    return "", f"Make `{key}` fit the response's shape."
