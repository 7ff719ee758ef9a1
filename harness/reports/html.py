"""Journals as one page that needs no other file and no network."""

from collections import Counter

from harness.reports import plots
from harness.reports.overview import Overview
from harness.reports.pages import render_page
from harness.reports.transcript import story
from harness.results.history import History
from harness.results.outcome import STATES, Outcome, state_label

# Worst first, so that the page of a huge run still opens at once. Its totals count every probe.
CONVERSATIONS_SHOWN = 500
PROBES_LISTED = 3000
_STORY_CHARACTERS = 3000


def html_page(overview: Overview) -> str:
    return render_page(
        "report.html",
        overview=overview,
        counts=Counter(result.outcome.state for result in overview.results),
        conversations_shown=CONVERSATIONS_SHOWN,
        probes_listed=PROBES_LISTED,
        strips=plots.strips(overview.results),
        trend=plots.trend,
        grid_rows=_grid_rows,
        ending=_ending,
        states=STATES,
        state_label=state_label,
    )


def _grid_rows(history: History) -> list[str]:
    """The probes that are worst now, then those that went wrong most often."""
    ranks = {result.outcome.id: STATES.index(result.outcome.state) for result in history.current()}
    troubles = Counter(probe for run in history.runs for probe in run.not_passed)
    return sorted(history.latest, key=lambda probe: (ranks.get(probe, len(STATES)), -troubles[probe]))


def _ending(outcome: Outcome) -> str:
    """A probe stops where it fails, so the end is the part to keep."""
    told = story(outcome)
    return told if len(told) <= _STORY_CHARACTERS else f"…{told[-_STORY_CHARACTERS:]}"
