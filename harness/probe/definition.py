"""Probe files: their definition, and reading them."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, cast

import msgspec
from msgspec import UNSET, Meta, UnsetType

from harness.base.documents import YAML_SUFFIXES, Count, Definition, Name, Seconds, convert, read_json
from harness.base.errors import UsageError
from harness.base.places import Steps, dotted
from harness.probe.matchers import Expectation


class Rows(Definition):
    """How many rows are added, removed and changed. A count that is left out is 0."""

    added: Annotated[Count | UnsetType, Meta(description="How many rows are new.")] = UNSET
    removed: Annotated[Count | UnsetType, Meta(description="How many rows are gone.")] = UNSET
    changed: Annotated[Count | UnsetType, Meta(description="How many rows are edited.")] = UNSET
    match: Annotated[dict[str, Expectation], Meta(description="Columns that one such row has.")] | None = None

    @property
    def counts(self) -> tuple[int, int, int]:
        if self.added is self.removed is self.changed is UNSET:
            return 1, 0, 0
        return self.added or 0, self.removed or 0, self.changed or 0


StoreExpectation = int | Literal["any"] | Rows
Stores = Annotated[
    dict[str, StoreExpectation],
    Meta(description="The change in each store. A store that is not named must stand still."),
]


def expected_counts(expected: StoreExpectation) -> tuple[int, int, int]:
    """The rows that must be added, removed and changed, at the least."""
    if isinstance(expected, Rows):
        return expected.counts
    return (0, 0, 0) if expected == "any" else (max(expected, 0), max(-expected, 0), 0)


class Capture(Definition):
    """Keeps a regex's first group from the reply, a field, or a column of the row that the turn wrote."""

    regex: Annotated[str | None, Meta(description="Keep its first group in the reply.")] = None
    field: Annotated[str | None, Meta(description="Keep this field of the chat.")] = None
    store: Annotated[str | None, Meta(description="Read the one row that the turn added or changed here.")] = None
    column: Annotated[str | None, Meta(description="Keep this column of that row.")] = None


class Answer(Definition):
    """What to say if the assistant asks this."""

    if_: Annotated[Expectation, Meta(description="A matcher for the question.")] = msgspec.field(name="if")
    say: Annotated[Name, Meta(description="The answer. It is said once at most.")]


class ReplyChecks(Definition):
    """What must hold for the reply to every turn, cleanups aside."""

    reply: Annotated[Expectation | UnsetType, Meta(description="A matcher; a bare text means contains.")] = UNSET
    fields: Annotated[dict[str, Expectation] | None, Meta(description="A matcher for each field of the chat.")] = None
    max_ms: Annotated[float, Meta(gt=0, description="The longest that a reply may take.")] | None = None


class Turn(Definition):
    """One utterance and what must follow from it. With no `say` it is a waiting step."""

    say: Annotated[str, Meta(description="The utterance.")] = ""
    reply: Annotated[Expectation | UnsetType, Meta(description="A matcher; a bare text means contains.")] = UNSET
    fields: Annotated[dict[str, Expectation] | None, Meta(description="A matcher for each field of the chat.")] = None
    stores: Stores | UnsetType = UNSET
    max_ms: Annotated[float, Meta(gt=0, description="The longest that the reply may take.")] | None = None
    capture: Annotated[dict[str, Capture] | None, Meta(description="Values to keep, each as {{name}}.")] = None
    wait: Annotated[Seconds, Meta(description="Seconds between the reply and the readback.")] = 0
    known: Annotated[dict[str, Name], Meta(description="Check name to why it is known to fail.")] | None = None
    within: Annotated[Seconds, Meta(description="A waiting step's stores hold this long after the last reply.")] = 0
    not_before: Annotated[Seconds, Meta(description="And no sooner than this after that turn was sent.")] = 0
    always: Annotated[bool, Meta(description="A cleanup turn for state that no store shows: never left out.")] = False
    answers: Annotated[list[Answer], Meta(description="For the questions that may come, in any order.")] | None = None
    note: Annotated[Any, Meta(description="For people; never checked.")] = None

    @property
    def row_captures(self) -> dict[str, Capture]:
        return {name: how for name, how in self.capture.items() if how.store} if self.capture else {}

    @property
    def reads_stores(self) -> bool:
        return self.stores is not UNSET or bool(self.row_captures)


class Probe(Definition):
    """One conversation, isolated from the others."""

    id: Annotated[Name, Meta(description="Unique among the files of a run.")]
    turns: Annotated[list[str | Turn], Meta(min_length=1, description="A bare text is said and not checked.")]
    title: Annotated[str, Meta(description="What it shows, for reports.")] = ""
    criteria: Annotated[list[Name], Meta(description="The criteria of a spec that it proves.")] = []
    tags: Annotated[list[Name], Meta(description="Labels to select it by.")] = []
    requires: Annotated[list[str], Meta(description="Checks of the target that must hold first.")] = []
    acts: Annotated[bool, Meta(description="It can touch real devices or services.")] = False
    stores: Stores | UnsetType = UNSET
    cleanup: Annotated[list[str | Turn], Meta(description="Turns that undo what it wrote.")] = []
    always: Annotated[ReplyChecks | None, Meta(description="In place of the file's `always`.")] = None
    note: Annotated[Any, Meta(description="For people; never checked.")] = None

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

    probes: Annotated[list[Probe], Meta(description="The probes, in the order that they run.")]
    schema: Annotated[str, Meta(description="For editors.")] = msgspec.field(default="", name="$schema")
    always: Annotated[ReplyChecks | None, Meta(description="Checks of every reply in the file.")] = None
    note: Annotated[Any, Meta(description="For people; never checked.")] = None

    def __post_init__(self) -> None:
        for probe in self.probes:
            probe.always = probe.always or self.always


def read_probes(path: Path) -> list[Probe]:
    return parse_probes(read_probe_data(path), str(path))


def read_probe_data(path: Path) -> Any:
    if path.suffix.lower() not in YAML_SUFFIXES:
        return read_json(path)
    from harness.base.yaml_documents import read_yaml

    # A reply is always text, though its matchers serve fields and columns too.
    return read_yaml(path, ProbeFile | list[Probe], text_keys=("reply", "if"))


def parse_probes(data: Any, source: str) -> list[Probe]:
    if isinstance(data, list):
        data = {"probes": data}
    elif isinstance(data, dict) and "turns" in data:
        raise UsageError(f'{source}: holds one bare probe. Put it in a list: {{"probes": [ ... ]}}.')
    return convert(data, ProbeFile, source, lambda steps: _place(steps, data)).probes


def read_probe_files(paths: Iterable[Path]) -> dict[Path, list[Probe]]:
    """Reads files whose probes share one run, so no id may stand twice."""
    files: dict[Path, list[Probe]] = {}
    homes: dict[str, Path] = {}
    for path in paths:
        files[path] = read_probes(path)
        for probe in files[path]:
            if probe.id in homes:
                raise UsageError(f'{path}: duplicate probe id "{probe.id}", also in {homes[probe.id]}. Rename one.')
            homes[probe.id] = path
    return files


def short_hash(value: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="deterministic")).hexdigest()[:12]


def _without_note(turn: Turn) -> Turn:
    return turn if turn.note is None else msgspec.structs.replace(turn, note=None)


def _place(steps: Steps, data: Any) -> str:
    if len(steps) < 2 or steps[0] != "probes":
        return dotted(steps)
    index, rest = int(steps[1]), steps[2:]
    probe = data["probes"][index]
    named = isinstance(probe, dict) and isinstance(probe.get("id"), str) and probe["id"]
    parts = [f'probe "{probe["id"]}"' if named else f"probe {index + 1}"]
    if len(rest) > 1 and rest[0] in ("turns", "cleanup"):
        parts.append(f"{'turn' if rest[0] == 'turns' else 'cleanup turn'} {int(rest[1]) + 1}")
        rest = rest[2:]
    return ", ".join([*parts, dotted(rest)] if rest else parts)
