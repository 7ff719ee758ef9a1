"""What an eval's report says, in a form that the terminal, Markdown and HTML all show."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import starmap

from harness.base.text import as_json, plural
from harness.reports.builds import describe_build
from harness.routing.outcome import OVERREACH, shown
from harness.routing.score import FieldScore, Score, Share

_NAMES_IN_A_LINE = 12
_MANY_LABELS = 20
_ROWS_IN_BRIEF = 10


@dataclass(slots=True)
class Section:
    title: str
    # The first row is the heading.
    rows: list[list[str]] = field(default_factory=list)
    align: str = ""
    notes: list[str] = field(default_factory=list)
    alarms: list[str] = field(default_factory=list)
    # It names the cases that went wrong.
    lists_cases: bool = False


def title(scores: Sequence[Score]) -> str:
    fixtures = ", ".join(dict.fromkeys(score.fixture for score in scores))
    return f"Routing eval: {fixtures}, {max(score.journal.started for score in scores):%Y-%m-%d}"


def sections(score: Score, *, brief: bool = False) -> Iterator[Section]:
    """`brief` is for a terminal, where a fixture with many labels gets only the worst rows of each table."""
    is_crowded = brief and any(len(field.by_label) > _MANY_LABELS for field in score.fields.values())
    for section in _sections(score, is_crowded=is_crowded):
        if is_crowded and (hidden := len(section.rows) - 1 - _ROWS_IN_BRIEF) > 0:
            del section.rows[-hidden:]
            section.notes.append(f"And {hidden} more. --markdown, --html and --json have them all.")
        yield section


def _sections(score: Score, *, is_crowded: bool) -> Iterator[Section]:
    yield Section(score.name, notes=list(_provenance(score)), alarms=list(_alarms(score)))
    named = {"full": score.full} | {name: field.score for name, field in score.fields.items()}
    yield _shares("Accuracy", "score", named, list(_remarks(score)))
    labels = [(field, label) for field in score.fields.values() for label in field.by_label]
    if is_crowded:
        labels.sort(key=lambda pair: pair[0].rates[pair[1]].f1)
    if labels:
        rows = [["field", "label", "hits", "recall", "95% interval", "precision", "F1"], *starmap(_label_row, labels)]
        yield Section("Weakest labels" if is_crowded else "By label", rows, "<<>>>>>")
    crowded = [field for field in score.fields.values() if len(field.by_label) > _MANY_LABELS]
    for scored in crowded:
        if rows := [[shown(wanted), shown(got), str(count)] for wanted, got, count in scored.confusions()]:
            yield Section(f"Commonest confusions in {scored.name}", [["wanted", "got", "cases"], *rows], "<<>")
    if score.by_tag:
        yield _shares("By tag", "tag", score.by_tag)
    if any(score.by_labeller):
        yield _shares("By labelled_by", "labelled by", {k or "(not said)": v for k, v in score.by_labeller.items()})
    if gaps := [line for field in score.fields.values() for line in _gaps(field)]:
        yield Section("Coverage", notes=gaps)
    for heading, failed in (("Misses", True), ("Destination misses, which fail no case", False)):
        rows = [
            [outcome.case.id, outcome.case.utterance, "; ".join(map(outcome.describe, outcome.misses))]
            for outcome in score.misses
            if (outcome.passed is False) == failed
        ]
        if rows:
            yield Section(heading, [["case", "utterance", "miss"], *rows], "<<<", lists_cases=True)
    if score.errors:
        causes: dict[str, list[str]] = {}
        for case in score.errors:
            causes.setdefault(case.error, []).append(as_json(case.id))
        yield Section("Errors", notes=[f"{listed(ids)}: {cause}" for cause, ids in causes.items()], lists_cases=True)


def arms(scores: Sequence[Score]) -> Section:
    """One row for each router."""
    fields = list(dict.fromkeys(name for s in scores for name, field in s.fields.items() if field.score.labelled))
    extra = [OVERREACH] * ("reach" in fields)
    rows = [["arm", "evidence", "full", "95% interval", *fields, *extra, "errors", "p50 ms", "p95 ms"]]
    for score in scores:
        rows.append(
            [
                score.name + " (incomplete)" * (not score.complete),
                score.evidence,
                str(score.full),
                _cells(score.full)[2],
                *(str(score.share(name)) for name in fields),
                *(str(score.reach[kind]) for kind in extra),
                str(len(score.errors)),
                *(f"{score.ms[rank]:.1f}" if score.ms else "-" for rank in ("p50", "p95")),
            ]
        )
    differ = len({score.run.fixture.get("hash") for score in scores}) > 1
    alarms = ["These arms were scored on different cases or labels, so their rows cannot be compared."] * differ
    return Section("Arms", rows, "<<".ljust(len(rows[0]), ">"), alarms=alarms)


def weakest_labels(score: Score) -> Iterator[tuple[str, str, str]]:
    """For each field that is not perfect: its name, its label with the lowest F1, and that label's figures."""
    for name, scored in score.fields.items():
        measured = [(label, rates) for label, rates in scored.rates.items() if scored.was_measured(label)]
        label, rates = min(measured, key=lambda pair: pair[1].f1, default=("", None))
        if rates and rates.f1 < 1:
            hits = f"{scored.by_label[label]} hits"
            yield name, shown(label), f"F1 {_percent(rates.f1)}, {hits}, precision {_percent(rates.precision)}"


def listed(names: Iterable[str]) -> str:
    names = list(names)
    more = len(names) - _NAMES_IN_A_LINE
    return ", ".join(names[:_NAMES_IN_A_LINE]) + (f" and {more} more" if more > 0 else "")


_SHARE_HEADING = ["hits", "share", "95% interval"]


def _cells(share: Share) -> list[str]:
    if not share.labelled:
        return [str(share), "-", "-"]
    low, high = share.wilson()
    return [str(share), _percent(share.hits / share.labelled), f"{low * 100:.1f}–{high:.1%}"]


def _percent(part: float) -> str:
    """Only a perfect score may read 100%."""
    return f"{part if part == 1 else min(part, 0.999):.1%}"


def _label_row(scored: FieldScore, label: str) -> list[str]:
    rates = scored.rates[label]
    return [scored.name, shown(label), *_cells(scored.by_label[label]), _percent(rates.precision), _percent(rates.f1)]


def _shares(heading: str, column: str, shares: dict[str, Share], notes: Sequence[str] = ()) -> Section:
    rows = [[name, *_cells(share)] for name, share in shares.items()]
    return Section(heading, [[column, *_SHARE_HEADING], *rows], "<>>>", list(notes))


def _provenance(score: Score) -> Iterator[str]:
    cases = f"{plural(len(score.outcomes), 'case')} of {score.fixture}, {score.journal.started:%Y-%m-%d %H:%M} UTC"
    if score.decisions:
        yield f"{cases}. These decisions were recorded elsewhere, in {score.decisions}. No router was asked."
    else:
        yield f"{cases}, on {score.run.evidence} evidence."
    if unread := score.run.fixture.get("unread"):
        yield f"Columns that were not read: {listed(unread)}. A column of labels is named want_FIELD."
    if score.id_only:
        yield f"{plural(score.id_only, 'decision')} had no utterance, and could not be checked for staleness."
    if score.run.about:
        yield describe_build(score.run.about)


def _alarms(score: Score) -> Iterator[str]:
    if not score.complete:
        yield f"Incomplete: the figures cover {len(score.outcomes)} of {plural(len(score.run.planned), 'case')}."
    if score.errors:
        yield f"{plural(len(score.errors), 'case')} could not be measured. They still count in each total."
    if overreached := [as_json(outcome.case.id) for outcome in score.outcomes if outcome.reach_miss == OVERREACH]:
        yield f"Overreach: {listed(overreached)} arrived at a service and should have stayed inside."
    for name, scored in score.fields.items():
        absent = set(scored.never_produced)
        if dead := [
            f"{shown(label)} {share}" + " (never produced)" * (label in absent)
            for label, share in scored.by_label.items()
            if not share.hits and scored.was_measured(label)
        ]:
            yield f"No hit at all in {name}: {listed(dead)}."


def _remarks(score: Score) -> Iterator[str]:
    for name, scored in score.fields.items():
        if scored.macro:
            precision, recall, f1 = map(_percent, scored.macro)
            over = plural(len(scored.rates), "label")
            yield f"{name}, mean of {over}: precision {precision}, recall {recall}, F1 {f1}."
    if score.share("reach").labelled:
        yield "Reach: {overreach} overreach, {missed} missed, {wrong_service} wrong service.".format_map(score.reach)
    if score.share("clarify").labelled:
        yield "Clarify: {false} false, {missed} missed.".format_map(score.clarify)
    if score.ms:
        yield "Latency: p50 {p50:.1f} ms, p95 {p95:.1f} ms.".format_map(score.ms)
    if score.twins:
        groups = listed(" = ".join(as_json(case.id) for case in group) for group in score.twins)
        yield f"Equal cases were counted twice: {groups}. With only the first of each, full is {score.without_twins}."
    if left_out := len(score.outcomes) - score.full.labelled:
        yield f"Left out of the `full` score: {plural(left_out, 'case')} with no label, or only a destination."


def _gaps(scored: FieldScore) -> Iterator[str]:
    measured = any(map(scored.was_measured, scored.by_label))
    for labels, gap in (
        (scored.no_case, "no case wants"),
        (scored.never_produced if measured else [], "the router never produced"),
        (scored.undeclared, "the router produced the undeclared"),
    ):
        if labels:
            yield f"{scored.name}: {gap} {listed(map(shown, labels))}."
