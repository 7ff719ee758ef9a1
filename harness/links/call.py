"""The keys that every call of a target file has."""

from typing import Annotated, Any

from msgspec import UNSET, Meta

from harness.base import limits
from harness.base.documents import Definition

Expression = Annotated[str, Meta(min_length=1, description="JMESPath over the response, such as body.reply.")]
Timeout = Annotated[float, Meta(gt=0, le=limits.WAIT_SECONDS)]
Scalar = str | int | float | bool

_EXPRESSION_KEYS = ("ok", "reply", "value", "count", "rows", "key", "truncated", "next", "until", "listen", "row")


class Call(Definition, kw_only=True):
    """A request template, and what to read from the response."""

    link: Annotated[str, Meta(description="The name of a [links] table.")]
    path: Annotated[str, Meta(description="Appended to the link's `url`.")] = ""
    method: Annotated[str, Meta(pattern="^[A-Za-z]+$", description="Default: GET, or POST a body.")] | None = None
    headers: Annotated[dict[str, str], Meta(description="Added to the link's headers.")] = {}
    query: Annotated[dict[str, Scalar], Meta(description="The URL's query parameters.")] = {}
    json: Annotated[Any, Meta(description="The JSON body, message or stdin.")] = UNSET
    form: Annotated[dict[str, Scalar] | None, Meta(description="A form body, in place of `json`.")] = None
    args: Annotated[list[Scalar], Meta(description="Appended to the link's `command`.")] = []
    ok: Annotated[Expression | None, Meta(description="JMESPath: true if the call succeeded.")] = None
    timeout: Annotated[Timeout | None, Meta(description="Seconds, in place of the target's.")] = None
    until: Annotated[Expression | None, Meta(description="JMESPath: true of the answer's last message.")] = None
    quiet: Annotated[Timeout | None, Meta(description="Seconds with no further message that end the answer.")] = None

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

    keep: Annotated[dict[str, Expression], Meta(description="Values for later requests, by placeholder.")] = {}


class Login(KeepingCall, kw_only=True):
    """Made on each new WebSocket. Over HTTP, made before the first call and again after a 401."""

    link: Annotated[str, Meta(description="Another link, over HTTP, to log in through.")] = ""
