"""Routing fixtures: their definition, and reading them."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, UnsetType

from harness.base.documents import Definition, Name, convert
from harness.base.errors import UsageError
from harness.base.text import as_json, as_text, clip, fold, unknown
from harness.journal.records import CaseRecord

WANT = "want_"
NO_SERVICE = "none"

Label = str | bool | int
OnFault = Callable[[UsageError], None]

# A full stop or colon inside a number, and a sign, change the meaning.
_PUNCTUATION = re.compile(r"""[!?…;"«»„“”()—–]|[.,:](?!\d)|(?<!\S)-(?!\S)""")


class Case(msgspec.Struct, gc=False):
    """An utterance and where it should go. `want_X` is compared with field X of the route call."""

    id: Name
    """It must be unique in the fixture."""
    utterance: Name
    """It is sent as written."""
    want_intent: Label | UnsetType = UNSET
    """The right `intent`. Any `want_X` labels field `X` of the route call, with a text, a boolean or a whole number."""
    want_source: str | UnsetType = UNSET
    """The right destination. `""` asks that none be named."""
    want_clarify: bool | UnsetType = UNSET
    """Whether the router should ask back."""
    want_reach: str | UnsetType = UNSET
    """The service that the utterance should arrive at, or `"none"`."""
    tags: list[Name] = []
    """Accuracy is split by each tag."""
    labelled_by: str = ""
    """Who gave the labels. Accuracy is split by it."""
    note: Any = None
    """A comment."""


KEYS = Case.__struct_fields__
USUAL_FIELDS = [key.removeprefix(WANT) for key in KEYS if key.startswith(WANT)]
# A struct cannot say "any key that starts with want_", so the schema says it here and `_case` enforces it.
_OPEN_KEYS = {
    "propertyNames": {"pattern": f"^({'|'.join(KEYS)}|{WANT}.+)$"},
    "patternProperties": {f"^{WANT}": {"type": ["string", "boolean", "integer"]}},
}


class Fixture(Definition):
    """Labelled utterances for `probes eval`. A bare list of cases is accepted too."""

    cases: list[Annotated[Case, Meta(extra_json_schema=_OPEN_KEYS)]]
    """The labelled utterances."""
    labels: dict[str, list[Label]] = {}
    """Each field's full set of labels. A case with another label is refused."""
    schema: str = msgspec.field(default="", name="$schema")
    """The file's JSON Schema, for editors."""
    note: Any = None
    """A comment."""


@dataclass(slots=True)
class Labelled:
    """A fixture as it was read. Each case is a record that has no answer yet."""

    path: Path
    cases: list[CaseRecord]
    labels: dict[str, list[Label]]
    unread_columns: Sequence[str] = ()

    def field_places(self) -> dict[str, str]:
        """Each field that the fixture names, and the first place that names it."""
        places: dict[str, str] = {}
        for case in self.cases:
            for field in case.want:
                places.setdefault(field, f'case "{case.id}", {WANT}{field}')
        return places | {field: "labels" for field in self.labels if field not in places}

    def unknown_fields(self, fields: Collection[str]) -> list[str]:
        return [
            f"{self.path}: {place}: {unknown('field', field, fields)}"
            for field, place in self.field_places().items()
            if field not in fields
        ]


def parse_fixture(data: Any, path: Path, on_fault: OnFault) -> Labelled:
    """A fault outside the cases is raised."""
    if isinstance(data, list):
        data = {"cases": data}
    entries = data.get("cases") if isinstance(data, dict) else None
    frame = convert(data | {"cases": []} if isinstance(entries, list) else data, Fixture, str(path))
    placed = ((f"{path}: {entry_name('case', entry, n)}", entry) for n, entry in enumerate(entries or (), 1))
    return fixture_of(path, placed, frame.labels, on_fault)


def fixture_of(
    path: Path, entries: Iterable[tuple[str, Any]], labels: dict[str, list[Label]], on_fault: OnFault
) -> Labelled:
    """Each entry comes after its place in the file. One with a fault goes to `on_fault` and is left out."""
    declared = {field: {label_key(field, label): label for label in labels[field]} for field in labels}
    cases: dict[str, CaseRecord] = {}
    for source, entry in entries:
        try:
            case = _case(entry, source, declared)
            if cases.setdefault(case.id, case) is not case:
                raise UsageError(f"{source}: another case has this id. Rename one.")
        except UsageError as fault:
            on_fault(fault)
    return Labelled(path, list(cases.values()), labels)


def entry_name(kind: str, entry: Any, number: int) -> str:
    name = entry.get("id") if isinstance(entry, dict) else None
    return f'{kind} "{name}"' if name and isinstance(name, str) else f"{kind} {number}"


def label_key(field: str, value: Any) -> str:
    """Equal for two values that are the same label."""
    key = _folded(as_text(value))
    return NO_SERVICE if field == "reach" and not key else key


def why_unscorable(want: Mapping[str, Any], got: Mapping[str, Any]) -> str:
    """Why an answer cannot be held against these labels, or an empty text."""
    for field, label in want.items():
        if got.get(field) is None:
            return f'the field "{field}" is null or missing, which is not the same as ""'
        if type(got[field]) is not type(label):
            return f'the field "{field}" is not the same kind of value as its label, {as_json(label)}'
    return ""


def utterance_key(utterance: str) -> str:
    """Equal for two utterances that sound the same."""
    return fold(_PUNCTUATION.sub(" ", utterance)) or fold(utterance)


def twins(cases: Sequence[CaseRecord]) -> list[list[CaseRecord]]:
    """The groups of cases that share an utterance."""
    groups: dict[str, list[CaseRecord]] = {}
    for case in cases:
        groups.setdefault(utterance_key(case.utterance), []).append(case)
    return [group for group in groups.values() if len(group) > 1]


_folded = lru_cache(maxsize=4096)(fold)


def _case(entry: Any, source: str, declared: dict[str, dict[str, Label]]) -> CaseRecord:
    want: dict[str, Any] = {}
    for key, value in entry.items() if isinstance(entry, dict) else ():
        if key.startswith(WANT) and key != WANT:
            if not isinstance(value, Label):
                raise UsageError(
                    f"{source}: {key}: a label is text, true, false or a whole number, not {clip(as_json(value), 60)}. "
                    'Leave the key out for no label, or write "" for nothing named.'
                )
            want[key.removeprefix(WANT)] = value
        elif key not in KEYS:
            raise UsageError(f"{source}: {unknown('key', key, KEYS)}")
    case = convert(entry, Case, source)
    if not fold(case.utterance):
        raise UsageError(f"{source}: the utterance is blank.")
    for field, label in want.items():
        if field in declared and label_key(field, label) not in declared[field]:
            problem = unknown("label", as_text(label), map(as_text, declared[field].values()))
            raise UsageError(f'{source}: {WANT}{field}: {problem} The full set is under "labels".')
    return CaseRecord(case.id, case.utterance, want, {}, tags=case.tags, labelled_by=case.labelled_by)
