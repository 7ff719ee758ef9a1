"""Tells what kind of file each one is, and gathers the findings."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from harness.base.documents import YAML_SUFFIXES
from harness.base.errors import UsageError
from harness.journal.records import Shape
from harness.lint.findings import Fault, invalid
from harness.lint.probes import lint_probes
from harness.lint.utterances import Corpus
from harness.probe.definition import read_probe_data, read_probe_parts
from harness.probe.fixture import parse_fixture
from harness.probe.tables import SUFFIXES, has_header, read_table

PROBE_FILE, FIXTURE, TRAINING_FILE = "probe file", "fixture", "training file"
_TRAINING_SUFFIXES = (".txt", "")


class Linter:
    def __init__(self, shape: Shape | None, route_fields: Collection[str] | None) -> None:
        self.checked: Counter[str] = Counter()
        # What lies in a folder and is of no kind that lint knows.
        self.skipped: list[Path] = []
        # Named folders that hold nothing to read.
        self.barren: list[Path] = []
        # Files in subfolders may be another target's, so they are read without the target's names.
        self.without_target: list[Path] = []
        self._shape = shape
        self._route_fields = route_fields
        self._corpus = Corpus()

    def lint(self, paths: Sequence[Path]) -> Iterator[Fault]:
        found = {given: list(_contents(given)) if given.is_dir() else [given] for given in paths}
        named = {path.resolve() for path in paths}
        files: dict[Path, Path] = {}
        for path in chain.from_iterable(found.values()):
            files.setdefault(path.resolve(), path)
        for real, path in files.items():
            try:
                yield from self._lint_file(path, named=real in named, nested=not named & {real, path.parent.resolve()})
            except UsageError as fault:
                yield invalid(path, fault)
        unread = {path.resolve() for path in self.skipped}
        self.barren = [given for given, inside in found.items() if all(path.resolve() in unread for path in inside)]
        yield from self._corpus.leaks()

    def _lint_file(self, path: Path, *, named: bool, nested: bool) -> Iterator[Fault]:
        suffix = path.suffix.lower() if not path.is_dir() else "/"
        # In a folder, other YAML may be anybody's configuration, and JSONL a journal or recorded decisions.
        is_yaml = suffix in YAML_SUFFIXES and (named or path.name.startswith("probes_"))
        is_table = suffix in SUFFIXES and (named or (suffix != ".jsonl" and has_header(path)))
        parts = read_probe_parts(path) if suffix == ".json" or is_yaml else iter([None])
        data = next(parts)
        kind = PROBE_FILE if is_yaml else FIXTURE if is_table else _kind_of(data)
        if suffix in _TRAINING_SUFFIXES and path.is_file():
            kind, findings = TRAINING_FILE, self._corpus.add_training_file(path)
        elif kind == FIXTURE:
            data = read_probe_data(path) if list(islice(parts, 1)) else data
            read = partial(read_table, path) if is_table else partial(parse_fixture, data, path)
            findings = self._corpus.add_fixture(read, path, None if nested else self._route_fields)
        elif kind == PROBE_FILE:
            findings = lint_probes(chain([data], parts), path, None if nested else self._shape)
        elif named:
            raise UsageError(
                'is not a .json file with "probes" or "cases" in it, nor a .txt training file, '
                "a .yaml probe file, or a .csv, .tsv or .jsonl fixture."
            )
        else:
            self.skipped.append(path)
            return
        self.checked[kind] += 1
        if nested and self._shape and kind != TRAINING_FILE:
            self.without_target.append(path)
        yield from findings


def _contents(folder: Path) -> Iterator[Path]:
    """With those of its subfolders. A link to a folder is not entered, since it may lead back here."""
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise UsageError(f"{folder}: {error.strerror}.") from None
    for path in paths:
        yield from _contents(path) if path.is_dir() and not path.is_symlink() else [path]


def _kind_of(data: Any) -> str:
    """By its top key, or where that is absent or misspelt, by what its lists hold."""
    top = data if isinstance(data, dict) else {"": data}
    if "cases" in top or "probes" in top:
        return FIXTURE if "cases" in top else PROBE_FILE
    entries = [entry for value in top.values() if isinstance(value, list) for entry in value]
    keys = {key for entry in (top, *entries) if isinstance(entry, dict) for key in entry}
    return PROBE_FILE if "turns" in keys else FIXTURE if "utterance" in keys else ""
