"""The records of a journal. docs/journal.md gives the format."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, TypeVar

import msgspec

FORMAT = 2
# What stands in a record where a secret was.
MASK = "[secret]"

T = TypeVar("T")
# A field that holds only the user's own names, or values that we made. Secrets are masked in every other one.
# A password such as "1" must not alter an id or a date, by which records are read back.
Verbatim = Annotated[T, "verbatim"]

Evidence = Literal["live", "simulated", "scripted"]
Language = Literal["ru", "en"]
Status = Literal["pass", "fail", "unchecked", "skipped", "blocked", "error", "contaminated"]
Isolation = Literal["verified", "sent", "fresh", "none"]
ResetKind = Literal["phrase", "call", "fresh"]
Cause = Literal["", "check", "call", "harm", "late row", "leak", "stopped", "cut off", "replica"]

MEASURED: tuple[Status, ...] = ("pass", "fail")
UNMEASURED: tuple[Status, ...] = ("error", "contaminated", "blocked")


class Part(msgspec.Struct, omit_defaults=True, gc=False):
    """A value inside a record."""


class StoreTraits(Part):
    keyed: bool = False
    noisy: bool = False
    acts: bool = False
    # Its rows are messages.
    listens: bool = False


class Shape(Part):
    """What a target lets a probe name."""

    stores: dict[str, StoreTraits] = {}
    fields: list[str] = []
    checks: list[str] = []
    # None in a journal that is older than the key.
    language: Language | None = None
    has_judge: bool = False

    @property
    def noisy(self) -> set[str]:
        return {name for name, store in self.stores.items() if store.noisy}

    @property
    def listening(self) -> set[str]:
        return {name for name, store in self.stores.items() if store.listens}


class Row(Part):
    """A row that was added (no `before`), removed (no `after`) or changed."""

    key: str
    before: Any = None
    after: Any = None
    # The store's `background` is true of this change.
    background: bool = False
    # It was there before, and is the owner's.
    foreign: bool = False
    # The ended probe whose row it is.
    probe: Verbatim[str] = ""
    # The running probe is judged without it.
    aside: bool = False
    # When a message arrived, in Unix time.
    at: float = 0


class Change(Part):
    """What happened in one store. Only a store with a key has rows here."""

    net: int
    added: list[Row] = []
    removed: list[Row] = []
    changed: list[Row] = []

    @property
    def rows(self) -> list[Row]:
        return [*self.added, *self.removed, *self.changed]


Changes = dict[str, Change]


class Check(Part):
    # Its kind and its place: `reply`, `stores.notes`, `fields.intent`.
    name: Verbatim[str]
    ok: bool
    expected: str = ""
    # Why it failed.
    message: str = ""
    # Why it is known to fail.
    known: str = ""
    # It rests on the opinion of the target's [judge].
    model_judged: bool = False

    @property
    def kind(self) -> str:
        return self.name.partition(".")[0]

    @property
    def store(self) -> str | None:
        kind, _, place = self.name.partition(".")
        return place if kind == "stores" else None


class Opinion(Part):
    """What the target's [judge] answered about one claim, or why it did not."""

    claim: str
    holds: Verbatim[bool | None] = None
    error: str = ""
    # For a pair that it had to qualify on.
    reply: str = ""


class ProbeEntry(Part):
    id: Verbatim[str]
    criteria: Verbatim[list[str]]
    hash: Verbatim[str]
    script: Verbatim[str] = ""
    title: str = ""
    tags: list[str] = []
    file: Verbatim[str] = ""


class PlannedTurn(Part):
    """A cleanup turn, with its placeholders unfilled."""

    say: str
    always: bool = False


class Leftover(Part):
    """A difference between the stores before the run and after it. A store with no key gives only `net`."""

    store: Verbatim[str]
    change: Literal["added", "removed", "changed", "net"]
    key: str = ""
    net: int = 0
    probe: Verbatim[str] = ""


class Line(msgspec.Struct, tag_field="type", omit_defaults=True, kw_only=True, gc=False):
    """One line of a journal. A field that holds its default is left out."""

    # Under pytest-xdist: which of several conversations it belongs to.
    worker: Verbatim[str] = ""


class RunRecord(Line, tag="run"):
    format: int
    target: Verbatim[str]
    evidence: Evidence
    started: Verbatim[str]
    about: dict[str, Any]
    probes: Sequence[ProbeEntry]
    # The ids to be sent, in order. None means all of `probes`.
    selected: Verbatim[Sequence[str] | None] = None
    kind: Literal["probes", "eval", "cleanup"] = "probes"
    id: Verbatim[str] = ""
    version: Verbatim[str] = ""
    shape: Verbatim[Shape | None] = None
    timezone: Verbatim[str] = ""
    settle: float = 0
    poll: float = 0
    repeat: int = 1
    # How many of those attempts must pass. 0 means all.
    min_pass: int = 0
    seed: int | None = None
    no_reset: bool = False
    # The probe that is sent first, and again after each of `canary_after`.
    canary: Verbatim[str] = ""
    canary_after: Verbatim[list[str]] = []
    defects: Verbatim[list[str]] = []
    # The journal's name, and the `id` of its run.
    rerun_of: Verbatim[dict[str, str]] = {}
    # For a rerun: the probes that failed there, and how.
    failed_before: Verbatim[dict[str, Literal["fail", "known"]]] = {}
    rescore_of: Verbatim[dict[str, str]] = {}
    rescored: Verbatim[str] = ""
    # For an eval: where its cases and decisions came from.
    fixture: Verbatim[dict[str, Any]] = {}

    @property
    def planned(self) -> Sequence[str]:
        return [entry.id for entry in self.probes] if self.selected is None else self.selected

    def schedule(self) -> Iterator[tuple[str, int]]:
        """Each attempt that is planned, in order, with its number."""
        checks = {probe: number for number, probe in enumerate(self.canary_after, 2)}
        for probe in self.planned:
            yield from ((probe, number) for number in range(1, 2 if probe == self.canary else self.repeat + 1))
            if probe in checks:
                yield self.canary, checks[probe]

    def times(self, probe: str) -> int:
        """How many attempts at it were planned."""
        return len(self.canary_after) + 1 if probe == self.canary else self.repeat


class BeginRecord(Line, tag="begin"):
    """All that is needed to clean up after an attempt that is never finished."""

    probe: Verbatim[str]
    nonce: Verbatim[str]
    started: Verbatim[str]
    attempt: int = 1
    cleanup: list[PlannedTurn] = []
    # The stores in which it expects a new row, and the others in which a new row would fail no check.
    writes: Verbatim[list[str]] = []
    may_write: Verbatim[list[str]] = []
    # On a run's first: checksums of the keys that each store then had.
    older: Verbatim[dict[str, str]] = {}


class Step(Line, kw_only=True):
    """Something that the runner did, and what had changed in the stores when it next read them."""

    changes: Changes = {}
    attempt: int = 1
    cleanup: bool = False
    error: str = ""
    # The error is a message that nobody asked for, so an earlier reply may have been the wrong one.
    stray: bool = False
    # When that reading began, in Unix time.
    read_at: float = 0
    # The seconds after which the slowest of these writes was seen, if the first reading did not have it.
    lag: float = 0
    # The wait from now on, if that was slower than the wait so far.
    settle: float = 0


class ResetRecord(Step, tag="reset"):
    # None after the last probe, here and in the next two.
    probe: Verbatim[str | None]
    say: str
    reply: str | None
    stores: Verbatim[dict[str, int]]
    proven: bool | None = None
    thinking: str = ""
    # With a call, or with nothing but a new conversation, `say` is empty.
    by: ResetKind = "phrase"


class ReadingRecord(Step, tag="reading"):
    """The stores were read, with nothing said."""

    probe: Verbatim[str | None]


class RemoveRecord(Step, tag="remove"):
    """A store's `remove` call was made for one row."""

    probe: Verbatim[str | None]
    store: Verbatim[str]
    key: str


class TurnRecord(Step, tag="turn"):
    probe: Verbatim[str]
    n: int
    say: str
    reply: str | None
    fields: dict[str, Any]
    ms: float | None
    checks: list[Check]
    stores: Verbatim[dict[str, int]] = {}
    # For a reply that came as messages: the time to the first one.
    first_ms: float | None = None
    # When its call ended, in Unix time.
    replied_at: float = 0
    # The stores were read without waiting out `settle`, since no check depended on them.
    unsettled: bool = False
    # It provably never left.
    unsent: bool = False
    # For a waiting step: its `within`, and when the last reading that lacked its changes, and the next, began.
    within: float = 0
    lacked_at: float = 0
    held_at: float = 0
    # The reply's <think> blocks, or all of a reply that left one open.
    thinking: str = ""
    # It says one of its turn's `answers`; and its reply is a question that got one.
    is_answer: bool = False
    is_answered: bool = False
    opinions: list[Opinion] = []
    qualifying: list[Opinion] = []


class ProbeRecord(Line, tag="probe"):
    id: Verbatim[str]
    status: Status
    reason: str
    isolation: Isolation
    stores: Verbatim[dict[str, int]]
    changes: Changes = {}
    # The checks of the probe's own `stores` key.
    checks: list[Check] = []
    attempt: int = 1
    # The kind of its reason, and the place: a turn's number, or 0 for none.
    cause: Cause = ""
    turn: int = 0
    cleanup: bool = False
    # Every check that failed was marked `known`.
    known: bool = False
    # A turn left, and what it did is not known for certain.
    outcome_unknown: bool = False
    # Why no probe may follow this one.
    halt: str = ""
    # The cleanup turns that were not said.
    left_out: list[str] = []
    nonce: Verbatim[str] = ""
    started: Verbatim[str] = ""
    # It replaces the earlier record of this attempt.
    revised: bool = False


class CaseRecord(Line, tag="case"):
    """One routed utterance of an eval."""

    id: Verbatim[str]
    utterance: str
    want: dict[str, Any]
    got: dict[str, Any]
    ms: float | None = None
    tags: list[str] = []
    labelled_by: str = ""
    error: str = ""


class EndRecord(Line, tag="end"):
    totals: Verbatim[dict[str, int]]
    before: Verbatim[dict[str, int]]
    after: Verbatim[dict[str, int]]
    left_behind: list[Leftover] = []
    # New rows with no nonce, which may as well be the owner's.
    appeared: list[Leftover] = []
    # Why some probes were not sent.
    stopped: str = ""
    # It stopped for harm.
    harm: bool = False
    seconds: float = 0
    # How many of those were spent waiting for `settle` to pass.
    waited: float = 0


class StopRecord(EndRecord, tag="stop"):
    """Stands in place of `end` when a run was interrupted, so that it never reads as complete."""


AnyStep = ResetRecord | ReadingRecord | RemoveRecord | TurnRecord
Record = RunRecord | BeginRecord | AnyStep | ProbeRecord | CaseRecord | EndRecord | StopRecord


def each_row(changes: Changes) -> Iterator[tuple[str, Row]]:
    return ((store, row) for store, change in changes.items() for row in change.rows)
