"""Journals as one page that needs no other file and no network."""

from collections import Counter
from collections.abc import Iterable

from harness.base.errors import UsageError
from harness.journal.reading import Journal
from harness.reports import plots
from harness.reports.pages import render_page
from harness.results.history import History, Overview, Series
from harness.results.run import STATES, state_label

# Worst first, so that the page of a huge run still opens at once. Its totals count every probe.
CONVERSATIONS_SHOWN = 500
PROBES_LISTED = 3000


def html_report(journals: Iterable[Journal]) -> str:
    """The journals may come in any order. Give a generator, and only one is in memory at a time."""
    history = History()
    for journal in journals:
        history.add(journal)
    return html_page(history.overview())


def html_page(overview: Overview) -> str:
    if not overview.runs:
        raise UsageError("There is no journal to report on.")
    return render_page(
        "report.html",
        overview=overview,
        counts=Counter(result.outcome.state for result in overview.results),
        conversations_shown=CONVERSATIONS_SHOWN,
        probes_listed=PROBES_LISTED,
        strips=plots.strips(overview.results),
        trend=plots.trend,
        grid_rows=_grid_rows,
        states=STATES,
        state_label=state_label,
    )


def _grid_rows(series: Series) -> list[str]:
    """The probes that are worst now, then those that went wrong most often."""
    ranks = {result.outcome.id: STATES.index(result.outcome.state) for result in series.current()}
    troubles = Counter(probe for run in series.runs for probe in run.troubles)
    return sorted(series.results, key=lambda probe: (ranks.get(probe, len(STATES)), -troubles[probe]))
