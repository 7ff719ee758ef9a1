"""What moved between two evals. A case is compared only on the labels that it has in both."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from msgspec.structs import replace

from harness.base.errors import Exit
from harness.base.text import as_json, plural
from harness.journal.records import CaseRecord
from harness.routing.outcome import CaseResult, same_label, shown
from harness.routing.score import Score, Share
from harness.routing.sections import Section, arms

_TITLES = {
    "worse": "Worse",
    "better": "Better",
    "changed": "Still wrong, in another way",
    "unmeasured": "Not measured in one of the two",
    "new": "New",
    "relabelled": "Relabelled",
    "reworded": "Reworded, so not compared",
    "removed": "Removed",
}
_MOVED = ("worse", "better", "changed")


@dataclass(slots=True)
class CaseMove:
    id: str
    utterance: str
    detail: str


class Comparison:
    def __init__(self, old: Score, new: Score) -> None:
        self.old, self.new = old, new
        self.moves: dict[str, list[CaseMove]] = {kind: [] for kind in _TITLES}
        self.compared = 0
        before = {outcome.case.id: outcome for outcome in old.outcomes}
        planned_before, planned_now = set(old.run.planned), set(new.run.planned)
        added = []
        for outcome in new.outcomes:
            if earlier := before.pop(outcome.case.id, None):
                self._compare(earlier, outcome)
            elif outcome.case.id in planned_before:
                self._note("unmeasured", outcome.case, f"not reached before; now {_result(outcome)}")
            else:
                added.append(outcome)
                self._note("new", outcome.case, _result(outcome))
        for name, outcome in before.items():
            kind, detail = ("unmeasured", "; not reached now") if name in planned_now else ("removed", "")
            self._note(kind, outcome.case, f"was {_result(outcome)}{detail}")
        self.new_cases = Share.passing(added)

    def summary(self) -> str:
        """`69/91 to 73/96: 4 of 5 new cases pass, no existing case moved.`"""
        counts = {kind: len(moves) for kind, moves in self.moves.items() if moves}
        parts = []
        if self.new_cases.labelled:
            parts.append(f"{self.new_cases.hits} of {plural(self.new_cases.labelled, 'new case')} pass")
        if moved := {kind: counts[kind] for kind in _MOVED if kind in counts}:
            kinds = ", ".join(f"{count} {kind}" for kind, count in moved.items())
            parts.append(f"{plural(sum(moved.values()), 'existing case')} moved ({kinds})")
        else:
            parts.append("no existing case moved" if self.compared else "no case could be compared")
        parts += [f"{count} {kind}" for kind, count in counts.items() if kind not in (*_MOVED, "new")]
        return f"{self.old.full} to {self.new.full}: {', '.join(parts)}."

    def exit_code(self) -> Exit:
        if self.moves["worse"]:
            return Exit.FAILED
        return Exit.OK if self.compared and self.new.complete and not self.new.errors else Exit.UNMEASURED

    def sections(self) -> Iterator[Section]:
        heading, old, new = (overview := arms([self.old, self.new])).rows
        yield Section("Evals", [["", *heading], ["old", *old], ["new", *new]], f"<{overview.align}")
        for kind, moves in self.moves.items():
            if moves:
                rows = [[move.id, move.utterance, move.detail] for move in moves]
                yield Section(_TITLES[kind], [["case", "utterance", "detail"], *rows], "<<<")

    def as_data(self) -> dict[str, Any]:
        return {
            "summary": self.summary(),
            "full": {"old": self.old.full.pair, "new": self.new.full.pair},
            "compared": self.compared,
            "new_cases": self.new_cases.pair,
            **{kind: list(map(asdict, moves)) for kind, moves in self.moves.items()},
        }

    def _compare(self, old: CaseResult, new: CaseResult) -> None:
        was, now = old.case, new.case
        if was.utterance != now.utterance:
            self._note("reworded", now, f"was {as_json(was.utterance)}, {_result(old)}; now {_result(new)}")
            return
        shared = {field: label for field, label in now.want.items() if same_label(field, label, was.want.get(field))}
        if edited := [field for field in was.want | now.want if field not in shared]:
            edits = (f"{field}: {_label(was, field)} → {_label(now, field)}" for field in edited)
            self._note("relabelled", now, f"{'; '.join(edits)}; was {_result(old)}, now {_result(new)}")
            old, new = CaseResult.of(replace(was, want=shared)), CaseResult.of(replace(now, want=shared))
        if was.error or now.error:
            self._note("unmeasured", now, f"was {_result(old)}; now {_result(new)}")
            return
        self.compared += bool(shared)
        fields = [field for field in shared if not same_label(field, was.got.get(field), now.got.get(field))]
        if fields:
            # A case with one field lost and another gained is worse: a gain must not hide a loss.
            lost = any(old.hits[field] and not new.hits[field] for field in shared)
            kind = "worse" if lost else "changed" if old.hits == new.hits else "better"
            steps = (
                f"{field}: {shown(was.got.get(field))} → {shown(now.got.get(field))}, wanted {shown(shared[field])}"
                for field in fields
            )
            self._note(kind, now, "; ".join(steps))
        elif old.hits != new.hits:
            # The destination is the same, and an unlabelled clarify came or went.
            self._note("worse" if len(new.misses) > len(old.misses) else "better", now, "the clarify changed")

    def _note(self, kind: str, case: CaseRecord, detail: str) -> None:
        self.moves[kind].append(CaseMove(case.id, case.utterance, detail))


def _result(outcome: CaseResult) -> str:
    if outcome.case.error:
        return f"an error ({outcome.case.error})"
    if outcome.passed is None:
        return "a destination miss" if outcome.misses else "a destination hit" if outcome.hits else "unlabelled"
    return "a pass" if outcome.passed else f"a miss ({'; '.join(map(outcome.describe, outcome.misses))})"


def _label(case: CaseRecord, field: str) -> str:
    return shown(case.want[field]) if field in case.want else "no label"
