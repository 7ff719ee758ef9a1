"""The ledger as one HTML page that holds the conversations behind its verdicts."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from harness.base.errors import UsageError
from harness.journal.reading import Journal
from harness.ledger.join import Ledger
from harness.ledger.summary import counted, declared_share
from harness.reports.anchors import run_anchor
from harness.reports.builds import describe_build
from harness.reports.pages import render_conversations, render_page
from harness.results.outcome import STATES, Outcome
from harness.results.run import read_run

# A run's id, its journal's name and a probe.
Key = tuple[str, str, str]


class Cited(NamedTuple):
    journal: Journal
    outcome: Outcome
    criteria: list[str]

    @property
    def anchor(self) -> str:
        return run_anchor(self.journal, self.outcome.id)


def render(ledger: Ledger, folder: Path) -> str:
    """`folder` is that of the verdicts, which their journals are relative to."""
    cited = _cited(ledger, folder)
    worst_first = sorted(cited.values(), key=lambda one: STATES.index(one.outcome.state))
    return render_page(
        "ledger.html",
        Path(__file__).with_name("templates"),
        ledger=ledger,
        counted=counted,
        describe_build=describe_build,
        declared_share=declared_share(ledger),
        declared=set(ledger.declared),
        cited=cited,
        conversations=render_conversations((one.anchor, one.outcome) for one in worst_first),
    )


def _cited(ledger: Ledger, folder: Path) -> dict[Key, Cited]:
    wanted: dict[str, dict[Key, list[str]]] = defaultdict(dict)
    for criterion, verdict in ledger.verdicts.items():
        for run in verdict.runs:
            wanted[run.journal].setdefault((run.id, run.journal, run.probe), []).append(criterion)
    found = {}
    for name, criteria in wanted.items():
        try:
            result = read_run(folder / name)
        except UsageError:
            # Journals are pruned and are not committed. The page says which conversations it lacks.
            continue
        for outcome in result.by_probe(strict=True).values():
            if (key := (result.header.id, name, outcome.id)) in criteria:
                found[key] = Cited(result.journal, outcome, criteria[key])
    return found
