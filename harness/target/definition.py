"""The definition of a target file."""

from collections.abc import Iterator
from typing import Annotated, Literal

import msgspec
from msgspec import UNSET, Meta, UnsetType

from harness.base import limits
from harness.base.documents import Definition, Name, Seconds
from harness.journal.records import Evidence, Language, ResetKind, Shape, StoreTraits
from harness.links.call import Call as Call
from harness.links.call import Expression, KeepingCall, Timeout
from harness.links.definition import Link
from harness.probe.matchers import Expectation

Sharing = Literal["shared", "per-probe"]


class Chat(KeepingCall, kw_only=True):
    """Says {{say}} to the assistant."""

    reply: Expression
    """An expression for the reply. A list of texts is joined with newlines."""
    fields: dict[str, Expression] = {}
    """Expressions for other values that probes check: `{ intent = "body.intent" }`."""


class Fields(Call, kw_only=True):
    """A call that changes nothing, read for its fields."""

    fields: Annotated[dict[str, Expression], Meta(min_length=1)]
    """An expression for each value to read. `[about]` and `[route]` both take it."""


class Parked(Call, kw_only=True):
    """Reads whether a question is still parked."""

    value: Expression
    """An expression that is true while a question is parked."""


class JudgeCall(Call, kw_only=True):
    """Asks a model whether {{reply}}, given to {{say}}, says {{claim}}."""

    value: Expression
    """An expression that is true if `{{reply}}`, the answer to `{{say}}`, says `{{claim}}`."""


class Reset(Definition):
    """The phrase or the call that clears the conversation, and the proof that it did."""

    say: Name = "отмена"
    """The phrase that cancels a parked question."""
    reply: Expectation | UnsetType = UNSET
    """A proof of the reset: a matcher for the phrase's reply when nothing is parked."""
    parked: Parked | None = None
    """A proof of the reset: a call that asks whether a question is parked."""
    call: KeepingCall | None = None
    """A call that clears the conversation, in place of `say` and `reply`."""


class UnwrittenReset(Reset):
    """Stands for a file with no [reset] table."""


class Store(Call, kw_only=True):
    """Reads a store, as a `count`, as `rows`, or by listening."""

    link: str = ""
    """The name of a `[links]` table."""
    count: Expression | None = None
    """An expression for the number of rows, in place of `rows`."""
    rows: Expression | None = None
    """An expression for the list of rows. Filter out what others write: `body.rows[?source != 'poller']`."""
    key: Annotated[str, Meta(min_length=1)] | None = None
    """An expression that identifies a row, such as `id`. Without it, only the net count is seen."""
    ignore: list[str] = []
    """Columns whose changes do not count: `["last_seen", "attributes.power"]`."""
    truncated: Expression | None = None
    """An expression that is true when the list was cut short."""
    next: Expression | None = None
    """An expression for the next page's `{{cursor}}`, which starts as null."""
    first_page: Annotated[int, Meta(ge=0, le=1)] = 1
    """The number that `{{page}}` starts at. If the stack counts from 0, set it, or a page is missed."""
    listen: Expression | None = None
    """In place of `rows`: an expression that is true of each pushed message that is a row."""
    row: Expression | None = None
    """An expression for a pushed row, in place of the message's `body`."""
    settle: Seconds | None = None
    """Replaces the target's `settle`. A turn waits for the slowest store."""
    background: str = ""
    """An expression over a row's `before` and `after` that is true of changes that happen by themselves: `after.status
    == 'fired'`."""
    remove: Call | bool = False
    """A call that deletes the row `{{key}}`, for the cleanup. `false` turns off that of `[every_store]`."""
    noisy: bool = False
    """Others write here, so the store need not stand still."""
    acts: bool = False
    """A change here means that a device or service was touched, even if the store is `noisy`."""


class Precondition(Call, kw_only=True):
    """A check that probes name in `requires`."""

    ok: Expression
    """An expression that is true when the check holds."""
    hint: str = ""
    """What to tell the user when it does not."""
    ready: bool = False
    """Every probe waits for this check, up to `patience`. After that, the rest of the run is `blocked`."""


class TargetFile(Definition):
    """How to talk to one deployed assistant and read its stores."""

    evidence: Evidence
    """`live` for the real deployment, `simulated` for real code with a fake clock or peers, `scripted` for a
    stand-in."""
    links: dict[str, Link]
    """The ways to reach the stack, by name."""
    chat: Chat | None = None
    """The call that says `{{say}}`."""
    name: str = ""
    """The target's name in journals. By default, the file's name."""
    conversation: Sharing = "shared"
    """`per-probe` gives each probe a conversation of its own."""
    timeout: Timeout = 60
    """Seconds for one whole call."""
    settle: Seconds = 3
    """Seconds to wait for late writes after each turn. `0` declares that writes land before the reply."""
    poll: Seconds = 10
    """Seconds to wait for a write that is expected, or whose outcome is unknown."""
    patience: Seconds = 10
    """Seconds to wait for a stack that is down or not `ready`. A link that has never answered gets 1.5."""
    reads_at_once: Annotated[int, Meta(ge=1, le=limits.AT_ONCE)] = 16
    """How many stores may be read at the same time."""
    timezone: str = ""
    """The zone of `{{now}}`, such as `Europe/Moscow`. By default, this machine's."""
    language: Language = "ru"
    """`ru` or `en`, for the nonce's alphabet and for dates."""
    reset: Reset = msgspec.field(default_factory=UnwrittenReset)
    """How to clear the conversation before each probe."""
    session: KeepingCall | None = None
    """A call that is made before each probe."""
    every_store: Store | None = None
    """Defaults for every store. `{{store}}` is the store's name, and a store's own key wins."""
    stores: dict[str, Store] = {}
    """The calls that read stores, by name."""
    checks: dict[str, Precondition] = {}
    """Calls that a probe can name in `requires`."""
    about: Fields | None = None
    """A call whose `fields` identify the build."""
    route: Fields | None = None
    """A call whose `fields` say where `{{say}}` would go, without acting."""
    judge: JudgeCall | None = None
    """The call to the model that decides each `means`."""
    alerts: dict[str, Call] = {}
    """Calls that announce what changed in a night."""
    heartbeat: Call | None = None
    """A call that tells a monitor that a night has run."""
    schema: str = msgspec.field(default="", name="$schema")
    """The file's JSON Schema, for editors."""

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
