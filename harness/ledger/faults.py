"""Collects the faults of several files, so that one run reports them all."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from harness.base.errors import UsageError
from harness.base.text import one_line, plural, unknown

# A suggestion compares a name with every valid one, so a thousand faults must not each ask for it.
_SUGGESTIONS = 20


class Faults:
    def __init__(self) -> None:
        self.found: list[str] = []

    def add(self, place: object, problem: str) -> None:
        self.found.append(one_line(f"{place}: {problem}"))

    def add_unknown(self, place: object, kind: str, name: str, valid: Collection[str], advice: str = "") -> None:
        problem = unknown(kind, name, valid) if len(self.found) < _SUGGESTIONS else f'unknown {kind} "{name}".'
        self.add(place, f"{problem} {advice}".strip())

    @contextmanager
    def caught(self) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            self.found.append(str(error))

    def refuse(self) -> None:
        if self.found:
            raise UsageError("\n".join([*self.found, f"{plural(len(self.found), 'fault')}. Nothing was written."]))
