"""Routing decisions that were recorded elsewhere, one JSON object a line."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec.structs import replace

from harness.base.documents import Name, convert, json_lines
from harness.base.errors import UsageError
from harness.base.text import as_json, clip, composed
from harness.journal.records import CaseRecord
from harness.probe.fixture import why_unscorable
from harness.routing.outcome import DESTINATION


class Heading(msgspec.Struct, gc=False):
    """The keys of a line that are not fields of the route."""

    utterance: Name | None = None
    id: str | None = None
    ms: Annotated[float, msgspec.Meta(ge=0)] | None = None
    error: str | None = None


class Decision(NamedTuple):
    line: int
    heading: Heading
    got: dict[str, Any]


class Decisions:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.fields: dict[str, None] = {}
        self._by_id: defaultdict[str, list[Decision]] = defaultdict(list)
        self._by_utterance: defaultdict[str, list[Decision]] = defaultdict(list)
        for decision in _read(path):
            self.fields |= dict.fromkeys(decision.got)
            if decision.heading.id:
                self._by_id[decision.heading.id].append(decision)
            elif decision.heading.utterance:
                self._by_utterance[_as_routed(decision.heading.utterance)].append(decision)
            else:
                raise UsageError(f'{path}, line {decision.line}: names no case. Give it an "id" or an "utterance".')
        if not (self._by_id or self._by_utterance):
            raise UsageError(f"{path}: holds no decisions.")

    def by_id_alone(self, case: CaseRecord) -> bool:
        """An id cannot show that the case has not been reworded since."""
        return any(decision.heading.utterance is None for decision in self._by_id.get(case.id, ()))

    def answer(self, case: CaseRecord) -> CaseRecord:
        utterance = _as_routed(case.utterance)
        named, unnamed = self._by_id.get(case.id, []), self._by_utterance.get(utterance, [])
        found = named[:2] + unnamed[:2]
        if not found:
            return replace(case, error="no decision was recorded for it")
        if len(found) > 1:
            return replace(case, error=f"lines {found[0].line} and {found[1].line} both decide it; keep one")
        line, heading, got = found[0]
        if heading.utterance and _as_routed(heading.utterance) != utterance:
            return replace(case, error=f"line {line} is stale: it decides {as_json(clip(heading.utterance, 200))}")
        if DESTINATION in got and got[DESTINATION] is None:
            got = got | {DESTINATION: ""}
        got = {field: value for field, value in got.items() if value is not None}
        problem = why_unscorable(case.want, got)
        return replace(
            case, got=got, ms=heading.ms, error=heading.error or (problem and f"{self.path.name}: {problem}")
        )


def _read(path: Path) -> Iterator[Decision]:
    for number, data in json_lines(path):
        heading = convert(data, Heading, f"{path}, line {number}")
        yield Decision(number, heading, {key: data[key] for key in data if key not in Heading.__struct_fields__})


def _as_routed(utterance: str) -> str:
    """Letter case and punctuation stay, since a router may heed them."""
    return " ".join(composed(utterance).split())
