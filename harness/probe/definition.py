"""Probe files: their definition, and reading them."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, cast

import msgspec
from msgspec import UNSET, Meta, UnsetType

from harness.base.documents import YAML_SUFFIXES, Count, Definition, Name, Seconds, convert, read_json, read_json_parts
from harness.base.errors import UsageError
from harness.base.places import Steps, dotted
from harness.base.shelves import Shelf
from harness.probe.matchers import Expectation

# The tag of a probe that `probes vary` wrote. Its id is OLD~KIND.
VARIED = "varied"


class Rows(Definition):
    """How many rows are added, removed and changed. A count that is left out is 0."""

    added: Count | UnsetType = UNSET
    """How many rows are new."""
    removed: Count | UnsetType = UNSET
    """How many rows are gone."""
    changed: Count | UnsetType = UNSET
    """How many rows are edited."""
    match: dict[str, Expectation] | None = None
    """A matcher for each column. One added or changed row must fit, or a removed one if only `removed` is given. With
    no counts, one row must be added."""

    @property
    def counts(self) -> tuple[int, int, int]:
        if self.added is self.removed is self.changed is UNSET:
            return 1, 0, 0
        return self.added or 0, self.removed or 0, self.changed or 0


StoreExpectation = int | Literal["any"] | Rows
Stores = dict[str, StoreExpectation]


def expected_counts(expected: StoreExpectation) -> tuple[int, int, int]:
    """The rows that must be added, removed and changed, at the least."""
    if isinstance(expected, Rows):
        return expected.counts
    return (0, 0, 0) if expected == "any" else (max(expected, 0), max(-expected, 0), 0)


class Capture(Definition):
    """Keeps a regex's first group from the reply, a field, or a column of the row that the turn wrote."""

    regex: str | None = None
    """Keeps this regular expression's first group in the reply."""
    field: str | None = None
    """Keeps this field of the chat."""
    store: str | None = None
    """Takes the one row that the turn added or changed in this store."""
    column: str | None = None
    """Keeps this column of that row."""


class Answer(Definition):
    """What to say if the assistant asks this."""

    if_: Expectation = msgspec.field(name="if")
    """A matcher for the assistant's question."""
    say: Name
    """The answer. It is said once at most."""


class ReplyChecks(Definition):
    """What must hold for the reply to every turn, cleanups aside."""

    reply: Expectation | UnsetType = UNSET
    """A matcher for the reply. A bare text or list means `contains`."""
    fields: dict[str, Expectation] | None = None
    """A matcher for each field of the chat. A bare value means `equals`."""
    max_ms: Annotated[float, Meta(gt=0)] | None = None
    """The most milliseconds that the reply may take."""


class Turn(Definition):
    """One utterance and what must follow from it. With no `say` it is a waiting step."""

    say: str = ""
    """The utterance. A turn without one is a waiting step."""
    reply: Expectation | UnsetType = UNSET
    """A matcher for the reply. A bare text or list means `contains`."""
    fields: dict[str, Expectation] | None = None
    """A matcher for each field of the chat. A bare value means `equals`."""
    stores: Stores | UnsetType = UNSET
    """What this turn changes. A store that is not named must stand still."""
    max_ms: Annotated[float, Meta(gt=0)] | None = None
    """The most milliseconds that the reply may take."""
    capture: dict[str, Capture] | None = None
    """Values to keep. Each becomes the placeholder `{{name}}`."""
    wait: Seconds = 0
    """Seconds to wait after the reply, before `settle` begins."""
    known: dict[str, Name] | None = None
    """Checks that are known to fail, each with its reason: `{"stores.notes": "saves questions"}`."""
    within: Seconds = 0
    """A waiting step's `stores` must hold by this many seconds after the last reply."""
    not_before: Seconds = 0
    """A waiting step's change must not come sooner than this many seconds after the last turn was sent."""
    always: bool = False
    """The cleanup turn is never left out. Use it for state that no store shows."""
    answers: list[Answer] | None = None
    """What to say if the assistant asks a question."""
    note: Any = None
    """A comment."""

    @property
    def row_captures(self) -> dict[str, Capture]:
        return {name: how for name, how in self.capture.items() if how.store} if self.capture else {}

    @property
    def reads_stores(self) -> bool:
        return self.stores is not UNSET or bool(self.row_captures)


class Probe(Definition):
    """One conversation, isolated from the others."""

    id: Name
    """It must be unique among the files of a run."""
    turns: Annotated[list[str | Turn], Meta(min_length=1)]
    """The conversation. A bare text is said and not checked."""
    title: str = ""
    """What the probe shows, for reports."""
    criteria: list[Name] = []
    """The criteria of a spec that the probe proves."""
    tags: list[Name] = []
    """Labels to select it by."""
    requires: list[str] = []
    """Names from the target's `[checks]`. Unless all hold, the probe is `blocked`."""
    acts: bool = False
    """The probe can touch real devices or services. It is `skipped` without `--allow-acts`."""
    stores: Stores | UnsetType = UNSET
    """What all the turns together change."""
    cleanup: list[str | Turn] = []
    """Turns that undo what the probe wrote."""
    always: ReplyChecks | None = None
    """Replaces the file's `always`. `{}` turns that off."""
    note: Any = None
    """A comment."""

    def __post_init__(self) -> None:
        self.turns = [Turn(turn) if isinstance(turn, str) else turn for turn in self.turns]
        self.cleanup = [Turn(turn) if isinstance(turn, str) else turn for turn in self.cleanup]

    @property
    def main_turns(self) -> list[Turn]:
        return cast("list[Turn]", self.turns)

    @property
    def cleanup_turns(self) -> list[Turn]:
        return cast("list[Turn]", self.cleanup)

    def store_expectations(self) -> list[dict[str, StoreExpectation]]:
        """Each `stores` key, of its turns and of its own."""
        return [stores for stores in (*(turn.stores for turn in self.main_turns), self.stores) if stores is not UNSET]

    def definition_hash(self) -> str:
        """Covers what is sent and checked. Titles, tags, criteria and notes can change freely."""
        turns = [[_without_note(turn) for turn in part] for part in (self.main_turns, self.cleanup_turns)]
        parts = [turns, None if self.stores is UNSET else self.stores, self.requires, self.acts]
        return short_hash([*parts, self.always] if self.always else parts)

    def script_hash(self) -> str:
        """Covers only what the stack would notice."""
        return short_hash(
            [(turn.say, turn.wait or turn.within) for turn in (*self.main_turns, *self.cleanup_turns)]
            + [len(self.turns)]
        )


class ProbeFile(Definition):
    """A file of probes. A bare list of probes is accepted too."""

    probes: list[Probe]
    """The probes, in the order that they run."""
    schema: str = msgspec.field(default="", name="$schema")
    """The file's JSON Schema, for editors."""
    always: ReplyChecks | None = None
    """A `reply`, `fields` and `max_ms` that every reply must meet, except in a cleanup. Alone, they leave a probe
    `unchecked`."""
    note: Any = None
    """A comment."""

    def __post_init__(self) -> None:
        for probe in self.probes:
            probe.always = probe.always or self.always


def read_probes(path: Path) -> list[Probe]:
    return list(_probes_in(path))


def _probes_in(path: Path) -> Iterator[Probe]:
    before = 0
    for part in read_probe_parts(path):
        yield from (probes := parse_probes(part, str(path), before))
        before += len(probes)


def read_probe_parts(path: Path) -> Iterator[Any]:
    """Each is the data of a whole probe file, with the next stretch of its probes."""
    return iter([read_probe_data(path)]) if path.suffix.lower() in YAML_SUFFIXES else read_json_parts(path, "probes")


def read_probe_data(path: Path) -> Any:
    if path.suffix.lower() not in YAML_SUFFIXES:
        return read_json(path)
    from harness.base.yaml_documents import read_yaml

    # A reply is always text, though its matchers serve fields and columns too.
    return read_yaml(path, ProbeFile | list[Probe], text_keys=("reply", "if"))


def parse_probes(data: Any, source: str, before: int = 0) -> list[Probe]:
    """`before` is the number of probes that precede these in their file."""
    if isinstance(data, list):
        data = {"probes": data}
    elif isinstance(data, dict) and "turns" in data:
        raise UsageError(f'{source}: holds one bare probe. Put it in a list: {{"probes": [ ... ]}}.')
    return convert(data, ProbeFile, source, lambda steps: _place(steps, data, before)).probes


def read_probe_files(paths: Iterable[Path]) -> dict[Path, list[Probe]]:
    named = list(paths)
    files: dict[Path, list[Probe]] = {path: [] for path in named}
    for path, probe in each_probe(named):
        files[path].append(probe)
    return files


def each_probe(paths: Sequence[Path]) -> Iterator[tuple[Path, Probe]]:
    """Of files whose probes share one run, so no id may stand twice."""
    homes = Shelf(int)
    for number, path in enumerate(paths):
        for probe in _probes_in(path):
            if probe.id in homes:
                home = paths[homes[probe.id]]
                raise UsageError(f'{path}: duplicate probe id "{probe.id}", also in {home}. Rename one.')
            homes[probe.id] = number
            yield path, probe


def short_hash(value: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="deterministic")).hexdigest()[:12]


def _without_note(turn: Turn) -> Turn:
    return turn if turn.note is None else msgspec.structs.replace(turn, note=None)


def _place(steps: Steps, data: Any, before: int) -> str:
    if len(steps) < 2 or steps[0] != "probes":
        return dotted(steps)
    index, rest = int(steps[1]), steps[2:]
    probe = data["probes"][index]
    named = isinstance(probe, dict) and isinstance(probe.get("id"), str) and probe["id"]
    parts = [f'probe "{probe["id"]}"' if named else f"probe {before + index + 1}"]
    if len(rest) > 1 and rest[0] in ("turns", "cleanup"):
        parts.append(f"{'turn' if rest[0] == 'turns' else 'cleanup turn'} {int(rest[1]) + 1}")
        rest = rest[2:]
    return ", ".join([*parts, dotted(rest)] if rest else parts)
