"""The figures of one eval, from its journal alone."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

from harness.base.text import as_text
from harness.journal.reading import Journal
from harness.probe.fixture import USUAL_FIELDS, label_key, twins
from harness.results.outcome import percentile
from harness.results.run import read_run
from harness.routing.outcome import OVERREACH, CaseResult

_Z_95 = 1.959964


@dataclass(slots=True)
class Share:
    hits: int = 0
    labelled: int = 0

    @classmethod
    def passing(cls, outcomes: Iterable[CaseResult]) -> "Share":
        results = [outcome.passed for outcome in outcomes if outcome.passed is not None]
        return cls(sum(results), len(results))

    def add(self, hit: bool) -> None:
        self.hits += hit
        self.labelled += 1

    @property
    def pair(self) -> list[int]:
        return [self.hits, self.labelled]

    def wilson(self) -> tuple[float, float]:
        """The 95% interval."""
        if not self.labelled:
            return 0, 1
        n, square = self.labelled, _Z_95**2
        centre = (self.hits + square / 2) / (n + square)
        half = _Z_95 * math.sqrt(self.hits * (n - self.hits) / n + square / 4) / (n + square)
        return max(0, centre - half), min(1, centre + half)

    def __str__(self) -> str:
        return f"{self.hits}/{self.labelled}"


class Rates(NamedTuple):
    precision: float
    recall: float
    f1: float


class FieldScore:
    def __init__(self, name: str, outcomes: Sequence[CaseResult], declared: Sequence[Any]) -> None:
        self.name = name
        self.score = Share()
        # Wanted label, then the label given, to a count. None stands for an error.
        self.confusion: defaultdict[str, Counter[str | None]] = defaultdict(Counter)
        self._spellings: dict[str, str] = {}
        known = dict.fromkeys(map(self._label, declared))
        by_label: defaultdict[str, Share] = defaultdict(Share)
        labelled = [outcome for outcome in outcomes if name in outcome.hits]
        # The fixture's spellings come first, so that the router's cannot rename a label.
        wanted = [self._label(outcome.case.want[name]) for outcome in labelled]
        for label, outcome in zip(wanted, labelled, strict=True):
            self.score.add(outcome.hits[name])
            by_label[label].add(outcome.hits[name])
            self.confusion[label][None if outcome.case.error else self._label(outcome.case.got.get(name))] += 1
        labels = [*known, *sorted(by_label.keys() - known.keys())]
        self.by_label = {label: by_label[label] for label in labels if label in by_label}
        produced = {self._label(outcome.case.got[name]) for outcome in outcomes if name in outcome.case.got}
        self.no_case = [label for label in known if label not in by_label]
        self.never_produced = [label for label in labels if label not in produced]
        self.undeclared = sorted(produced - known.keys()) if known else []
        given: Counter[str | None] = Counter()
        for row in self.confusion.values():
            given.update(row)
        # A label that was never given has a precision of 0.
        self.rates = {
            label: Rates(
                share.hits / (given[label] or 1),
                share.hits / share.labelled,
                2 * share.hits / (given[label] + share.labelled),
            )
            for label, share in self.by_label.items()
        }

    @property
    def macro(self) -> Rates | None:
        """The mean over the labels that some case wants, so that a rare label weighs as much as a common one."""
        return Rates(*map(fmean, zip(*self.rates.values(), strict=True))) if self.rates else None

    def confusions(self) -> list[tuple[str, str, int]]:
        """A wanted label, another that was given for it, and how often. The commonest first."""
        found = [
            (wanted, got, count)
            for wanted, row in self.confusion.items()
            for got, count in row.items()
            if got is not None and got != wanted
        ]
        return sorted(found, key=lambda confusion: -confusion[2])

    def was_measured(self, label: str) -> bool:
        return any(got is not None for got in self.confusion.get(label, ()))

    def as_data(self) -> dict[str, Any]:
        return {
            "score": self.score.pair,
            "interval": _rounded(self.score),
            "by_label": _pairs(self.by_label),
            "rates": {label: _named(rates) for label, rates in self.rates.items()},
            "macro": self.macro and _named(self.macro),
            "confusion": {
                label: {got: count for got, count in row.items() if got is not None}
                for label, row in self.confusion.items()
            },
            "no_case": self.no_case,
            "never_produced": self.never_produced,
            "undeclared": self.undeclared,
        }

    def _label(self, value: Any) -> str:
        key = label_key(self.name, value)
        if key not in self._spellings:
            self._spellings[key] = as_text(value) or key
        return self._spellings[key]


class Score:
    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        result = read_run(journal.require("eval"))
        self._is_closed = result.is_closed
        self.run = run = result.header
        self.fixture: str = run.fixture.get("file", "")
        self.decisions: str = run.fixture.get("decisions", "")
        self.evidence = "recorded" if self.decisions else run.evidence
        # Cases whose recorded decision has no utterance.
        self.id_only: int = run.fixture.get("id_only", 0)
        self.name = "+".join([run.target, *run.defects])
        self.outcomes = outcomes = [CaseResult.of(case) for case in result.cases]
        self.errors = [case for case in result.cases if case.error]
        self.full = Share.passing(outcomes)

        declared = run.fixture.get("labels", {})
        names = {name for outcome in outcomes for name in outcome.hits} | declared.keys()
        ordered = [name for name in USUAL_FIELDS if name in names] + sorted(names.difference(USUAL_FIELDS))
        self.fields = {name: FieldScore(name, outcomes, declared.get(name, ())) for name in ordered}

        self.misses = sorted(
            (o for o in outcomes if o.misses), key=lambda o: (o.reach_miss != OVERREACH, o.passed is not False)
        )
        reach, clarify = Counter(o.reach_miss for o in outcomes), Counter(o.clarify_miss for o in self.misses)
        self.reach = {kind: reach[kind] for kind in (OVERREACH, "missed", "wrong_service")}
        self.clarify = {kind: clarify[kind] for kind in ("false", "missed")}
        self.by_tag = _split((tag, outcome) for outcome in outcomes for tag in set(outcome.case.tags))
        self.by_labeller = _split((outcome.case.labelled_by, outcome) for outcome in outcomes)

        self.twins = twins([outcome.case for outcome in outcomes if outcome.passed is not None])
        repeats = {case.id for group in self.twins for case in group[1:]}
        self.without_twins = Share.passing(outcome for outcome in outcomes if outcome.case.id not in repeats)

        times = sorted(case.ms for case in result.cases if case.ms is not None and not case.error)
        self.ms = {f"p{percent}": percentile(times, percent) for percent in (50, 95)} if times else {}

    @property
    def complete(self) -> bool:
        return self._is_closed and len(self.outcomes) >= len(self.run.planned)

    def share(self, name: str) -> Share:
        """`full`, or one field's score."""
        return self.full if name == "full" else self.fields[name].score if name in self.fields else Share()

    def as_data(self) -> dict[str, Any]:
        return {
            "target": self.name,
            "evidence": self.evidence,
            "fixture": self.fixture,
            "decisions": self.decisions or None,
            "id_only": self.id_only,
            "journal": str(self.journal.path),
            "started": self.run.started,
            "about": self.run.about,
            "complete": self.complete,
            "cases": len(self.outcomes),
            "full": self.full.pair,
            "interval": _rounded(self.full),
            "errors": len(self.errors),
            "fields": {name: field.as_data() for name, field in self.fields.items()},
            "reach": self.reach,
            "clarify": self.clarify,
            "ms": self.ms,
            "by_tag": _pairs(self.by_tag),
            "by_labelled_by": _pairs(self.by_labeller),
            "twins": [[case.id for case in group] for group in self.twins],
            "full_without_twins": self.without_twins.pair,
            "misses": [
                {
                    "id": o.case.id,
                    "utterance": o.case.utterance,
                    "fields": o.misses,
                    "want": o.case.want,
                    "got": o.case.got,
                }
                for o in self.misses
            ],
            "error_cases": [{"id": case.id, "utterance": case.utterance, "error": case.error} for case in self.errors],
        }


def _split(members: Iterable[tuple[str, CaseResult]]) -> dict[str, Share]:
    shares: defaultdict[str, Share] = defaultdict(Share)
    for group, outcome in members:
        if outcome.passed is not None:
            shares[group].add(outcome.passed)
    return dict(sorted(shares.items()))


def _pairs(shares: dict[str, Share]) -> dict[str, list[int]]:
    return {name: share.pair for name, share in shares.items()}


def _named(rates: Rates) -> dict[str, float]:
    return {name: round(rate, 4) for name, rate in rates._asdict().items()}


def _rounded(share: Share) -> list[float]:
    return [round(bound, 4) for bound in share.wilson()]
