"""The definition of a target file. docs/targets.md describes each key."""

from collections.abc import Iterator
from typing import Annotated, Literal

import msgspec
from msgspec import UNSET, Meta, UnsetType

from harness.base.documents import Definition, Name, Seconds
from harness.journal.records import Evidence, Language, ResetKind, Shape, StoreTraits
from harness.links.call import Call as Call
from harness.links.call import Expression, KeepingCall, Timeout
from harness.links.definition import Link
from harness.probe.matchers import Expectation

Sharing = Literal["shared", "per-probe"]


class Chat(KeepingCall, kw_only=True):
    """Says {{say}} to the assistant."""

    reply: Annotated[Expression, Meta(description="JMESPath: the reply, as a text or a list of texts.")]
    fields: Annotated[dict[str, Expression], Meta(description="Other values for probes to check.")] = {}


class Fields(Call, kw_only=True):
    """A call that changes nothing, read for its fields."""

    fields: Annotated[dict[str, Expression], Meta(min_length=1, description="The values to read, by name.")]


class Parked(Call, kw_only=True):
    """Reads whether a question is still parked."""

    value: Annotated[Expression, Meta(description="JMESPath: true while a question is parked.")]


class JudgeCall(Call, kw_only=True):
    """Asks a model whether {{reply}}, given to {{say}}, says {{claim}}."""

    value: Annotated[Expression, Meta(description="JMESPath: true if it does, and false if not.")]


class Reset(Definition):
    """The phrase or the call that clears the conversation, and the proof that it did."""

    say: Annotated[Name, Meta(description="The phrase that cancels a question.")] = "отмена"
    reply: Annotated[Expectation | UnsetType, Meta(description="Its reply when nothing is parked.")] = UNSET
    parked: Annotated[Parked | None, Meta(description="A call that tells whether a question is parked.")] = None
    call: Annotated[KeepingCall | None, Meta(description="A call that clears it, in place of a phrase.")] = None


class UnwrittenReset(Reset):
    """Stands for a file with no [reset] table."""


class Store(Call, kw_only=True):
    """Reads a store, as a `count`, as `rows`, or by listening."""

    link: Annotated[str, Meta(description="The name of a [links] table, here or under [every_store].")] = ""
    count: Annotated[Expression | None, Meta(description="JMESPath: the number of rows.")] = None
    rows: Annotated[Expression | None, Meta(description="JMESPath: the list of rows.")] = None
    key: Annotated[str, Meta(min_length=1, description="JMESPath over one row: what identifies it.")] | None = None
    ignore: Annotated[list[str], Meta(description="Columns that change by themselves.")] = []
    truncated: Annotated[Expression | None, Meta(description="JMESPath: true if the list was cut.")] = None
    next: Annotated[Expression | None, Meta(description="JMESPath: the next page's {{cursor}}.")] = None
    first_page: Annotated[int, Meta(ge=0, le=1, description="The number that {{page}} starts at.")] = 1
    listen: Annotated[Expression | None, Meta(description="JMESPath: true of a message that is a row.")] = None
    row: Annotated[Expression | None, Meta(description="JMESPath: the row, in place of a message's body.")] = None
    settle: Annotated[Seconds | None, Meta(description="Seconds that a write may lag, in place of the target's.")] = (
        None
    )
    background: Annotated[str, Meta(description="JMESPath over before and after: it happens by itself.")] = ""
    remove: Annotated[Call | bool, Meta(description="A call that deletes the row {{key}}, or false for none.")] = False
    noisy: Annotated[bool, Meta(description="Others write here, so it need not stand still.")] = False
    acts: Annotated[bool, Meta(description="A change here means a device or service was touched.")] = False


class Precondition(Call, kw_only=True):
    """A check that probes name in `requires`."""

    ok: Annotated[Expression, Meta(description="JMESPath: true when the check holds.")]
    hint: Annotated[str, Meta(description="What it means when `ok` is false.")] = ""
    ready: Annotated[bool, Meta(description="Every probe waits for it.")] = False


class TargetFile(Definition):
    """How to talk to one deployed assistant and read its stores."""

    evidence: Annotated[Evidence, Meta(description="What a result counts as; live is the real deployment.")]
    links: Annotated[dict[str, Link], Meta(description="The ways to the stack, by name.")]
    chat: Annotated[Chat | None, Meta(description="The call that says an utterance.")] = None
    name: Annotated[str, Meta(description="Default: the file's name.")] = ""
    conversation: Annotated[Sharing, Meta(description="per-probe: each probe has one of its own.")] = "shared"
    timeout: Annotated[Timeout, Meta(description="Seconds for one whole call.")] = 60
    settle: Annotated[Seconds, Meta(description="Seconds that a write may lag behind the reply.")] = 3
    poll: Annotated[Seconds, Meta(description="Seconds to wait for an expected write.")] = 10
    patience: Annotated[Seconds, Meta(description="Seconds to wait for a stack that is down or busy.")] = 10
    timezone: Annotated[str, Meta(description="For {{now}}, such as Europe/Moscow.")] = ""
    language: Annotated[Language, Meta(description="What the assistant speaks.")] = "ru"
    reset: Annotated[Reset, Meta(description="How to cancel a question.")] = msgspec.field(
        default_factory=UnwrittenReset
    )
    session: Annotated[KeepingCall | None, Meta(description="A call that is made before each probe.")] = None
    every_store: Annotated[Store | None, Meta(description="Defaults for each store; {{store}} is its name.")] = None
    stores: Annotated[dict[str, Store], Meta(description="What the assistant writes to, by name.")] = {}
    checks: Annotated[dict[str, Precondition], Meta(description="What probes can require, by name.")] = {}
    about: Annotated[Fields | None, Meta(description="Reads the build, for the journal.")] = None
    route: Annotated[Fields | None, Meta(description="Asks where {{say}} would go, without acting.")] = None
    judge: Annotated[JudgeCall | None, Meta(description="The model that decides each `means`.")] = None
    alerts: Annotated[dict[str, Call], Meta(description="Calls that announce a nightly run's changes.")] = {}
    heartbeat: Annotated[Call | None, Meta(description="A call that tells a monitor of a nightly run.")] = None
    schema: Annotated[str, Meta(description="For editors.")] = msgspec.field(default="", name="$schema")

    @property
    def longest_settle(self) -> float:
        return max((self.settle if store.settle is None else store.settle for store in self.stores.values()), default=0)

    @property
    def can_remove(self) -> bool:
        return any(store.remove for store in self.stores.values())

    @property
    def reset_by(self) -> ResetKind:
        """Where a new conversation parts two probes, nothing is said unasked: a model may take it for an order."""
        if self.conversation == "per-probe" and isinstance(self.reset, UnwrittenReset):
            return "fresh"
        return "call" if self.reset.call else "phrase"

    @property
    def probe_names(self) -> list[str]:
        """The kept names that last for a probe."""
        return [name for call in (self.session, self.reset.call, self.chat) if call for name in call.keep]

    def shape(self) -> Shape:
        stores = {
            name: StoreTraits(bool(s.key or s.listen), s.noisy, s.acts, listens=bool(s.listen))
            for name, s in self.stores.items()
        }
        return Shape(
            stores, list(self.chat.fields) if self.chat else [], list(self.checks), self.language, bool(self.judge)
        )

    def calls(self) -> Iterator[tuple[str, Call]]:
        """Each call by its table's name."""
        yield from ((f"links.{name}.login", link.login) for name, link in self.links.items() if link.login)
        single = {
            "session": self.session,
            "reset.call": self.reset.call,
            "chat": self.chat,
            "reset.parked": self.reset.parked,
            "about": self.about,
            "route": self.route,
            "judge": self.judge,
        }
        yield from ((name, call) for name, call in {**single, "heartbeat": self.heartbeat}.items() if call)
        for table in ("stores", "checks", "alerts"):
            yield from ((f"{table}.{name}", call) for name, call in getattr(self, table).items())
        yield from (
            (f"stores.{name}.remove", s.remove) for name, s in self.stores.items() if isinstance(s.remove, Call)
        )
