"""The keys that every call of a target file has."""

from typing import Annotated, Any

from msgspec import UNSET, Meta

from harness.base import limits
from harness.base.documents import Definition

Expression = Annotated[str, Meta(min_length=1)]
Timeout = Annotated[float, Meta(gt=0, le=limits.WAIT_SECONDS)]
Scalar = str | int | float | bool

_EXPRESSION_KEYS = ("ok", "reply", "value", "count", "rows", "key", "truncated", "next", "until", "listen", "row")


class Call(Definition, kw_only=True):
    """A request template, and what to read from the response."""

    link: str
    """The name of a `[links]` table."""
    path: str = ""
    """Appended to the link's `url`."""
    method: Annotated[str, Meta(pattern="^[A-Za-z]+$")] | None = None
    """By default POST when there is a body, and GET otherwise."""
    headers: dict[str, str] = {}
    """Added to the link's headers."""
    query: dict[str, Scalar] = {}
    """The URL's query parameters."""
    json: Any = UNSET
    """The body, the message, or a program's stdin."""
    form: dict[str, Scalar] | None = None
    """A form body, in place of `json`."""
    args: list[Scalar] = []
    """Appended to the link's `command`."""
    ok: Expression | None = None
    """An expression that is true when the call succeeded."""
    timeout: Timeout | None = None
    """Replaces the target's `timeout`."""
    until: Expression | None = None
    """An expression that is true of a stream's last message."""
    quiet: Timeout | None = None
    """Seconds of silence that end a stream which marks no end."""

    def template(self) -> list[Any]:
        return [self.path, self.headers, self.query, None if self.json is UNSET else self.json, self.form, self.args]

    def expressions(self) -> dict[str, str]:
        """Each expression by its key in the file."""
        found = {key: getattr(self, key) for key in _EXPRESSION_KEYS if getattr(self, key, None)}
        for table in ("fields", "keep"):
            found |= {f"{table}.{name}": text for name, text in getattr(self, table, {}).items()}
        return found


class KeepingCall(Call, kw_only=True):
    """A call whose answer gives placeholders to later requests."""

    keep: dict[str, Expression] = {}
    """Expressions whose values become placeholders in later requests. Only the chat, a login, a session and a reset
    call take it."""


class Login(KeepingCall, kw_only=True):
    """Made on each new WebSocket. Over HTTP, made before the first call and again after a 401."""

    link: str = ""
    """Another link, over HTTP, to log in through."""
