"""Journals as one page that needs no other file and no network."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable

from harness.reports import plots
from harness.reports.anchors import anchor, run_anchor
from harness.reports.grid import Grid
from harness.reports.overview import Overview
from harness.reports.pages import render_conversations, render_page
from harness.results.history import Digest, Latest
from harness.results.meanings import meanings
from harness.results.notices import variation_kind
from harness.results.outcome import FAILING, NOT_MEASURED, STATES, State

# Worst first, so that the page of a huge run still opens at once. Its totals count every probe.
_PROBES_LISTED = 3000


def html_page(overview: Overview) -> str:
    def place(result: Latest) -> str:
        """Several targets may have run one probe."""
        journal = result.run.journal
        return anchor("probe", result.outcome.id, *[journal.target, journal.evidence] * (len(overview.histories) > 1))

    listed = overview.results[:_PROBES_LISTED]
    grids = {key: Grid(history) for key, history in overview.histories.items() if len(overview.runs) > 1}
    # A failure's first night tells more than its hundredth.
    marks = sorted(
        (mark for grid in grids.values() for mark in grid.marks),
        key=lambda mark: (mark.is_change, mark.run.journal.started),
        reverse=True,
    )
    past = {run_anchor(mark.run.journal, mark.probe): mark for mark in marks}
    past_conversations = render_conversations((name, mark.outcome) for name, mark in past.items())
    shown_marks = defaultdict(list)
    for mark in sorted((past[name] for name in past_conversations), key=lambda mark: STATES.index(mark.state)):
        shown_marks[mark.run].append(mark)
    return render_page(
        "report.html",
        overview=overview,
        troubled=sum(overview.counts[state] for state in (*FAILING, *NOT_MEASURED)),
        variations=_by_variation(overview.results),
        listed=listed,
        flaky_passes=list(filter(overview.is_flaky_pass, listed)),
        meanings=meanings([result.outcome for result in listed]),
        place=place,
        first_runs=_first_runs(overview, listed),
        conversations=render_conversations((place(result), result.outcome) for result in listed),
        grids=grids,
        past=past,
        past_conversations=past_conversations,
        shown_marks=shown_marks,
        report_command=lambda run: shlex.join(["probes", "report", str(run.journal.path), "--html", "run.html"]),
        strips=plots.strips(overview.results),
        trend=plots.trend,
        states=STATES,
    )


def _first_runs(overview: Overview, results: Iterable[Latest]) -> dict[str, Digest]:
    """For each probe, its latest run on the first target that has one."""
    order = {run: number for number, history in enumerate(overview.histories.values()) for run in history.runs}
    return {result.outcome.id: result.run for result in sorted(results, key=lambda result: -order[result.run])}


def _by_variation(results: Iterable[Latest]) -> dict[str, Counter[State]]:
    """The kinds with the smallest share of passes first."""
    kinds = defaultdict[str, Counter[State]](Counter)
    for result in results:
        if kind := variation_kind(result.entry):
            kinds[kind][result.outcome.state] += 1
    return dict(sorted(kinds.items(), key=lambda item: (item[1]["pass"] / item[1].total(), item[0])))
