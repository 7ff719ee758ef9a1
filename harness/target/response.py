"""A call's response, and the values that may be read from it. A null is never good news."""

from collections.abc import Collection, Mapping
from typing import Any

from harness.base.errors import CallError
from harness.base.text import clip, kind_of, plural
from harness.links.inbox import Inbox
from harness.links.messages import Answer, Request
from harness.target.expressions import evaluate, parse_body, sent_in
from harness.target.secrets import Secrets

_EXCERPT_CHARACTERS = 200


class BadValue(CallError):
    """An expression found nothing, or the wrong kind of thing."""

    def __init__(self, problem: str, key: str, response: "Response") -> None:
        advice = ". Either the assistant gave no text, or the target's `reply` is wrong" * (key == "reply")
        super().__init__(f"{problem}. The response is {response.outline()}{advice}")
        self.problem = problem
        self.key = key
        self.response = response


class Response:
    # Of an answer that came as messages. `text` and `body` are then those of the last one.
    messages: list[dict[str, Any]] | None = None
    first_ms: float | None = None
    inbox: Inbox | None = None

    def __init__(self, answer: Answer, ms: float, secrets: Secrets, request: Request) -> None:
        self.request = request
        self.answer = answer
        self.text = answer.text
        self.ms = ms
        self.secrets = secrets
        self._view: dict[str, Any] = {}

    @property
    def view(self) -> dict[str, Any]:
        """What expressions see. The body is parsed when first needed: a store that has not changed never is."""
        if not self._view:
            status, text, headers, redirect, *_ = self.answer
            self._view = {"status": status, "headers": headers, "body": parse_body(text), "redirect": redirect}
            self._view["request"] = sent_in(self.request)
            if self.messages is not None:
                self._view |= {"messages": self.messages, **(self.messages[-1] if self.messages else {})}
        return self._view

    def excerpt(self, length: int = _EXCERPT_CHARACTERS) -> str:
        # Hidden before it is cut, or half a secret could stay.
        return clip(" ".join(self.secrets.hide(self.text).split(maxsplit=length)), length) or "(empty)"

    def value(self, key: str, expression: str) -> Any:
        try:
            return evaluate(expression, self.view)
        except CallError as error:
            raise BadValue(f"{key}: {error}", key, self) from None

    def required(self, key: str, expression: str, kind: type, wanted: str) -> Any:
        value = self.value(key, expression)
        if type(value) is not kind:
            raise self.bad_value(key, expression, value, wanted)
        return value

    def flag(self, key: str, expression: str) -> bool:
        return bool(self.required(key, expression, bool, "true or false"))

    def reply(self, expression: str) -> str:
        value = self.value("reply", expression)
        if isinstance(value, str):
            return value
        if expression == "body" and isinstance(value, int | float):
            # A reply in plain text that happens to be JSON, such as 42.
            return self.text
        if isinstance(value, list) and all(isinstance(part, str) for part in value):
            return "\n".join(value)
        raise self.bad_value("reply", expression, value, "text")

    def fields(self, expressions: Mapping[str, str]) -> dict[str, Any]:
        """A field that comes out null is left out."""
        values = ((name, self.value(f"fields.{name}", text)) for name, text in expressions.items())
        return {name: value for name, value in values if value is not None}

    def kept(self, expressions: Mapping[str, str], required: Collection[str] = ()) -> dict[str, Any]:
        """A name that comes out null is left out, and so keeps the value that it had."""
        values = {name: self.value(f"keep.{name}", text) for name, text in expressions.items()}
        for name in required:
            if values[name] is None:
                raise self.bad_value(f"keep.{name}", expressions[name], None, "a value")
        return {name: value for name, value in values.items() if value is not None}

    def bad_value(self, key: str, expression: str, value: Any, wanted: str) -> BadValue:
        found = "found nothing" if value is None else f"gave {kind_of(value)}, not {wanted}"
        return BadValue(f"{key}: `{expression}` {found}", key, self)

    def outline(self) -> str:
        """Names what was there without quoting it: the response may be a whole store."""
        body = self.view["body"]
        if self.view["redirect"] is not None:
            return f"a redirect (HTTP {self.view['status']})"
        if self.messages and len(self.messages) > 1:
            return f"a stream of {plural(len(self.messages), 'message')}"
        if isinstance(body, dict):
            return f"an object with the keys {clip(self.secrets.hide(', '.join(body)), 120) or '(none)'}"
        return kind_of(body) if self.text.strip() else "empty"
