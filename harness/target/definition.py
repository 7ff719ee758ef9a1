"""The definition of a target file. docs/targets.md describes each key."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, UnsetType

from harness import limits
from harness.matchers import Expectation
from harness.probe_file import Definition, Name, Seconds
from harness.records import Evidence, Shape, StoreTraits

Expression = Annotated[str, Meta(min_length=1, description="JMESPath over {status, headers, body, redirect}.")]
Timeout = Annotated[float, Meta(gt=0, le=limits.WAIT_SECONDS)]
Scalar = str | int | float | bool
Framing = Literal["lines", "length"]


class Link(Definition):
    """A way to the stack: `url`, `socket` with `framing`, or `command` with or without `framing`."""

    url: str | None = None
    socket: str | None = None
    command: str | list[str] | None = None
    framing: Framing | None = None
    hold: Annotated[bool, Meta(description="Say every turn on one connection of a framed socket.")] = False
    container: Annotated[Name, Meta(description="Connect from inside this container.")] | None = None
    user: Annotated[str, Meta(description="The user inside the container.")] = ""
    install: Annotated[dict[str, str], Meta(description="A local file to its path in the container.")] = {}
    headers: dict[str, str] = {}
    proxy: str | None = None
    ca_file: Annotated[str, Meta(description="Certificates to trust in place of the system's.")] | None = None


class Call(Definition, kw_only=True):
    """A request template, and what to read from the response."""

    link: str
    path: str = ""
    method: Annotated[str, Meta(pattern="^[A-Za-z]+$")] | None = None
    headers: dict[str, str] = {}
    query: dict[str, Scalar] = {}
    json: Any = UNSET
    form: dict[str, Scalar] | None = None
    args: list[Scalar] = []
    ok: Expression | None = None
    timeout: Timeout | None = None

    def template(self) -> list[Any]:
        return [
            self.path,
            self.headers,
            self.query,
            None if self.json is UNSET else self.json,
            self.form,
            self.args,
        ]

    def expressions(self) -> dict[str, str]:
        """Each expression by its key in the file."""
        keys = ("ok", "reply", "value", "count", "rows", "key", "truncated", "next")
        found = {key: getattr(self, key) for key in keys if getattr(self, key, None)}
        return found | {f"fields.{name}": text for name, text in getattr(self, "fields", {}).items()}


class Chat(Call, kw_only=True):
    """Says {{say}} to the assistant."""

    reply: Expression
    fields: dict[str, Expression] = {}


class Fields(Call, kw_only=True):
    """A call that changes nothing, read for its fields."""

    fields: Annotated[dict[str, Expression], Meta(min_length=1)]


class Parked(Call, kw_only=True):
    """Reads whether a question is still parked."""

    value: Expression


class Reset(Definition):
    """The phrase that clears the conversation, and the proof that it did."""

    say: Name = "отмена"
    reply: Expectation | UnsetType = UNSET
    parked: Parked | None = None


class Store(Call, kw_only=True):
    """Reads a store, as a `count` or as `rows`."""

    count: Expression | None = None
    rows: Expression | None = None
    key: Annotated[str, Meta(min_length=1, description="JMESPath over one row: what identifies it.")] | None = None
    ignore: Annotated[list[str], Meta(description="Columns that change by themselves.")] = []
    truncated: Expression | None = None
    next: Expression | None = None
    settle: Annotated[Seconds, Meta(description="Seconds that a write may lag.")] = 0
    noisy: Annotated[bool, Meta(description="Others write here, so it need not stand still.")] = False
    acts: Annotated[bool, Meta(description="A change here means a device or service was touched.")] = False


class Precondition(Call, kw_only=True):
    """A check that probes name in `requires`."""

    ok: Expression
    hint: Annotated[str, Meta(description="What it means when `ok` is false.")] = ""
    ready: Annotated[bool, Meta(description="Every probe waits for it.")] = False


class TargetFile(Definition):
    """How to talk to one deployed assistant and read its stores."""

    evidence: Evidence
    links: dict[str, Link]
    chat: Chat | None = None
    name: Annotated[str, Meta(description="Default: the file's name.")] = ""
    conversation: Literal["shared", "per-probe"] = "shared"
    timeout: Annotated[Timeout, Meta(description="Seconds for one whole call.")] = 60
    poll: Annotated[Seconds, Meta(description="Seconds to wait for an expected write.")] = 2
    patience: Annotated[Seconds, Meta(description="Seconds to wait for a stack that is down or busy.")] = 10
    timezone: str = ""
    reset: Reset = msgspec.field(default_factory=Reset)
    stores: dict[str, Store] = {}
    checks: dict[str, Precondition] = {}
    about: Fields | None = None
    route: Fields | None = None
    alerts: dict[str, Call] = {}
    heartbeat: Call | None = None
    schema: str = msgspec.field(default="", name="$schema")

    def shape(self) -> Shape:
        stores = {name: StoreTraits(bool(s.key), s.noisy, s.acts) for name, s in self.stores.items()}
        return Shape(stores, list(self.chat.fields) if self.chat else [], list(self.checks))

    def calls(self) -> Iterator[tuple[str, Call]]:
        """Each call by its table's name."""
        single = {
            "chat": self.chat,
            "reset.parked": self.reset.parked,
            "about": self.about,
            "route": self.route,
        }
        yield from ((name, call) for name, call in {**single, "heartbeat": self.heartbeat}.items() if call)
        for table in ("stores", "checks", "alerts"):
            yield from ((f"{table}.{name}", call) for name, call in getattr(self, table).items())
