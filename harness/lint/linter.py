"""Tells what kind of file each one is, and gathers the findings."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from harness.documents import read_json
from harness.errors import UsageError
from harness.lint.findings import Finding, invalid
from harness.lint.probes import lint_probes
from harness.lint.utterances import Corpus
from harness.records import Shape

PROBE_FILE, FIXTURE, TRAINING_FILE = "probe file", "fixture", "training file"
_TRAINING_SUFFIXES = (".txt", "")


class Linter:
    def __init__(self, shape: Shape | None, route_fields: Collection[str] | None) -> None:
        self.checked: Counter[str] = Counter()
        # What lies in a folder and is of no kind that lint knows.
        self.skipped: list[Path] = []
        self._shape = shape
        self._route_fields = route_fields
        self._corpus = Corpus()

    def lint(self, paths: Iterable[Path]) -> Iterator[Finding]:
        seen: set[Path] = set()
        for given in paths:
            for path in _contents(given) if given.is_dir() else [given]:
                if path.resolve() not in seen:
                    seen.add(path.resolve())
                    try:
                        yield from self._lint_file(path, named=path is given)
                    except UsageError as fault:
                        yield invalid(path, fault)
        yield from self._corpus.leaks()

    def _lint_file(self, path: Path, *, named: bool) -> Iterator[Finding]:
        suffix = path.suffix.lower()
        data = read_json(path) if suffix == ".json" and not path.is_dir() else None
        kind = TRAINING_FILE if suffix in _TRAINING_SUFFIXES and path.is_file() else _kind_of(data)
        if kind == TRAINING_FILE:
            findings = self._corpus.add_training_file(path)
        elif kind == FIXTURE:
            findings = self._corpus.add_fixture(data, path, self._route_fields)
        elif kind == PROBE_FILE:
            findings = lint_probes(data, path, self._shape)
        elif named:
            raise UsageError('is not a .json file with "probes" or "cases" in it, nor a .txt training file.')
        else:
            self.skipped.append(path)
            return
        self.checked[kind] += 1
        yield from findings


def _contents(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise UsageError(f"{folder}: {error.strerror}.") from None


def _kind_of(data: Any) -> str:
    """By its top key, or where that is absent or misspelt, by what its lists hold."""
    top = data if isinstance(data, dict) else {"": data}
    if "cases" in top or "probes" in top:
        return FIXTURE if "cases" in top else PROBE_FILE
    entries = [entry for value in top.values() if isinstance(value, list) for entry in value]
    keys = {key for entry in (top, *entries) if isinstance(entry, dict) for key in entry}
    return PROBE_FILE if "turns" in keys else FIXTURE if "utterance" in keys else ""
