"""The records of a journal. docs/journal.md describes each field."""

from typing import Any, Literal

import msgspec

FORMAT = 1
# What stands in a record where a secret was.
MASK = "[secret]"

Evidence = Literal["live", "simulated", "scripted"]
Status = Literal["pass", "fail", "unchecked", "skipped", "blocked", "error", "contaminated"]
Isolation = Literal["verified", "sent", "none"]

STATUSES: tuple[Status, ...] = ("pass", "fail", "error", "contaminated", "blocked", "skipped", "unchecked")
MEASURED: tuple[Status, ...] = ("pass", "fail")
UNMEASURED: tuple[Status, ...] = ("error", "contaminated", "blocked")


class Part(msgspec.Struct, omit_defaults=True, gc=False):
    """A value inside a record."""


class StoreTraits(Part):
    keyed: bool = False
    noisy: bool = False
    acts: bool = False


class Shape(Part):
    """What a target lets a probe name."""

    stores: dict[str, StoreTraits] = {}
    fields: list[str] = []
    checks: list[str] = []

    @property
    def noisy(self) -> set[str]:
        return {name for name, store in self.stores.items() if store.noisy}


class Row(Part):
    """A row that was added (no `before`), removed (no `after`) or changed."""

    key: str
    before: Any = None
    after: Any = None
    # It was there before, and no probe of this run had added it.
    foreign: bool = False


class Change(Part):
    """What happened in one store. Only a store with a key has rows here."""

    net: int
    added: list[Row] = []
    removed: list[Row] = []
    changed: list[Row] = []


Changes = dict[str, Change]


class Check(Part):
    name: str
    ok: bool
    expected: str = ""
    # Why it failed.
    message: str = ""
    # Why it is known to fail.
    known: str = ""


class ProbeEntry(Part):
    id: str
    criteria: list[str]
    hash: str
    script: str = ""
    title: str = ""
    tags: list[str] = []
    file: str = ""


class Leftover(Part):
    """A difference that the run's probes made and did not undo. A store with no key gives only `net`."""

    store: str
    change: Literal["added", "removed", "changed", "net"]
    key: str = ""
    net: int = 0
    probe: str = ""


class Line(msgspec.Struct, tag_field="type", omit_defaults=True, kw_only=True, gc=False):
    """One line of a journal. A field that holds its default is left out."""


class RunRecord(Line, tag="run"):
    format: int
    target: str
    evidence: Evidence
    started: str
    about: dict[str, Any]
    probes: list[ProbeEntry]
    # The ids to be sent, in order. None means all of `probes`.
    selected: list[str] | None = None
    kind: Literal["probes", "eval"] = "probes"
    id: str = ""
    version: str = ""
    shape: Shape | None = None
    timezone: str = ""
    repeat: int = 1
    seed: int | None = None
    no_reset: bool = False
    defects: list[str] = []
    # The journal's name, and the `id` of its run.
    rerun_of: dict[str, str] = {}
    rescore_of: dict[str, str] = {}
    rescored: str = ""
    # For an eval: where its cases and decisions came from.
    fixture: dict[str, Any] = {}

    @property
    def planned(self) -> list[str]:
        return [entry.id for entry in self.probes] if self.selected is None else self.selected


class ResetRecord(Line, tag="reset"):
    # None for the last reset of a run.
    probe: str | None
    say: str
    reply: str | None
    stores: dict[str, int]
    changes: Changes = {}
    attempt: int = 1
    cleanup: bool = False
    proven: bool | None = None
    error: str = ""


class TurnRecord(Line, tag="turn"):
    probe: str
    n: int
    say: str
    reply: str | None
    fields: dict[str, Any]
    ms: float | None
    checks: list[Check]
    stores: dict[str, int] = {}
    changes: Changes = {}
    attempt: int = 1
    cleanup: bool = False
    # The stores were read without waiting out `settle`, since no check depended on them.
    unsettled: bool = False
    error: str = ""


class ProbeRecord(Line, tag="probe"):
    id: str
    status: Status
    reason: str
    isolation: Isolation
    stores: dict[str, int]
    changes: Changes = {}
    # The checks of the probe's own `stores` key.
    checks: list[Check] = []
    attempt: int = 1
    # Every check that failed was marked `known`.
    known: bool = False
    # A turn left, and what it did is not known for certain.
    outcome_unknown: bool = False
    # Why no probe may follow this one.
    halt: str = ""
    nonce: str = ""
    started: str = ""
    worker: str = ""


class CaseRecord(Line, tag="case"):
    """One routed utterance of an eval."""

    id: str
    utterance: str
    want: dict[str, Any]
    got: dict[str, Any]
    ms: float | None = None
    tags: list[str] = []
    labelled_by: str = ""
    error: str = ""


class EndRecord(Line, tag="end"):
    totals: dict[str, int]
    before: dict[str, int]
    after: dict[str, int]
    left_behind: list[Leftover] = []
    # Why some probes were not sent.
    stopped: str = ""
    seconds: float = 0

    @property
    def is_whole(self) -> bool:
        """The run was neither interrupted nor cut short."""
        return not (isinstance(self, StopRecord) or self.stopped)


class StopRecord(EndRecord, tag="stop"):
    """Stands in place of `end` when a run was interrupted, so that it never reads as complete."""


Record = RunRecord | ResetRecord | TurnRecord | ProbeRecord | CaseRecord | EndRecord | StopRecord
