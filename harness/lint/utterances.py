"""Faults among labelled utterances: the cases of fixtures and the lines of training files."""

import difflib
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from harness.base.documents import read_text
from harness.base.text import as_json, clip, fold
from harness.lint.findings import Fault, Rule, invalid, mixed_scripts
from harness.probe.fixture import USUAL_FIELDS, WANT, Labelled, OnFault, label_key, utterance_key

# want_intnet is a slip; want_tool beside want_room is not.
_NEAR = 0.8
_COMMON_FIELDS = 50


class Sighting(NamedTuple):
    path: Path
    place: str
    utterance: str


class Corpus:
    """Every utterance seen so far, so that each new one is held against the others in one step."""

    def __init__(self) -> None:
        self._cases: list[tuple[str, Sighting]] = []
        self._trained: dict[str, Sighting] = {}
        self._first_in_file: dict[tuple[Path, str], Sighting] = {}
        self._labels: dict[tuple[str, Path | str], tuple[Any, Sighting]] = {}

    def add_fixture(
        self, read: Callable[[OnFault], Labelled], path: Path, route_fields: Collection[str] | None
    ) -> Iterator[Fault]:
        faults: list[Fault] = []
        fixture = read(lambda fault: faults.append(invalid(path, fault)))
        yield from faults
        problems = _misspelt_fields(fixture) if route_fields is None else fixture.unknown_fields(route_fields)
        yield from (invalid(path, problem) for problem in problems)
        for case in fixture.cases:
            key, seen = utterance_key(case.utterance), Sighting(path, f'case "{case.id}"', case.utterance)
            self._cases.append((key, seen))
            yield from self._add(key, seen, case.want)
            for label in case.want.values():
                yield from mixed_scripts(path, seen.place, label) if isinstance(label, str) else ()
            if not case.want:
                yield _finding(seen, "no-check", "has no want_ label, so it is never scored")

    def add_training_file(self, path: Path) -> Iterator[Fault]:
        """The file's name is the label. Each folder is a set of labels of its own."""
        labels = {path.parent.resolve(): path.stem}
        for number, line in enumerate(read_text(path).splitlines(), 1):
            if fold(line) and not line.lstrip().startswith("#"):
                key, seen = utterance_key(line), Sighting(path, f"line {number}", line.strip())
                self._trained.setdefault(key, seen)
                yield from self._add(key, seen, labels)

    def leaks(self) -> Iterator[Fault]:
        for key, seen in self._cases:
            if trained := self._trained.get(key):
                yield _finding(seen, "held-out", f"is also a training line, {_where(trained, seen)}. Remove one")

    def _add(self, key: str, seen: Sighting, labels: dict[Any, Any]) -> Iterator[Fault]:
        yield from mixed_scripts(seen.path, seen.place, seen.utterance)
        conflicts = []
        for field, label in labels.items():
            other, there = self._labels.setdefault((key, field), (label, seen))
            if there is not seen and label_key(str(field), other) != label_key(str(field), label):
                name = f"{WANT}{field}" if isinstance(field, str) else "the label"
                conflicts.append(f"has {name} {as_json(label)} here and {as_json(other)} in {_where(there, seen)}")
        first = self._first_in_file.setdefault((seen.path, key), seen)
        if conflicts:
            yield _finding(seen, "conflict", f"{'; '.join(conflicts)}. Choose one")
        elif first is not seen:
            yield _finding(seen, "twin", f"repeats {first.place}. Remove one")


def _finding(seen: Sighting, rule: Rule, problem: str) -> Fault:
    return Fault(str(seen.path), rule, f'{seen.place}: "{clip(seen.utterance, 100)}" {problem}.')


def _where(other: Sighting, here: Sighting) -> str:
    return other.place if other.path == here.path else f"{other.path}, {other.place}"


def _misspelt_fields(fixture: Labelled) -> Iterator[str]:
    """With no target to say which fields there are, a slip is a name close to a usual one, or to a commoner one."""
    uses = Counter(field for case in fixture.cases for field in case.want)
    common = uses.most_common(_COMMON_FIELDS)
    for field, place in fixture.field_places().items():
        if field not in USUAL_FIELDS and not (uses[field] and field in fixture.labels):
            likelier = [*USUAL_FIELDS, *(name for name, count in common if count > 2 * uses[field])]
            if near := difflib.get_close_matches(field.strip().lower()[:80], likelier, n=1, cutoff=_NEAR):
                yield f'{place}: the field {as_json(field)} looks misspelt. Did you mean "{near[0]}"?'
