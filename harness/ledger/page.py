"""The ledger as one HTML page that holds the conversations behind its verdicts."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from harness.base.errors import UsageError
from harness.journal.conversations import Conversation
from harness.ledger.join import Ledger
from harness.ledger.summary import counted, declared_share
from harness.ledger.verdicts import VERDICTS
from harness.reports.builds import describe_build
from harness.reports.pages import render_page
from harness.results.run import read_run

# A run's id, a probe and an attempt.
Key = tuple[str, str, int]


class Shown(NamedTuple):
    conversation: Conversation
    journal: str
    evidence: str
    criteria: list[str]


def render(ledger: Ledger, folder: Path) -> str:
    """`folder` is that of the verdicts, which their journals are relative to."""
    conversations = _conversations(ledger, folder)
    return render_page(
        "ledger.html",
        Path(__file__).with_name("templates"),
        ledger=ledger,
        verdict_names=VERDICTS,
        counted=counted,
        describe_build=describe_build,
        declared_share=declared_share(ledger),
        declared=set(ledger.declared),
        conversations=conversations,
        anchors={key: f"conversation-{number}" for number, key in enumerate(conversations, 1)},
    )


def _conversations(ledger: Ledger, folder: Path) -> dict[Key, Shown]:
    wanted: dict[str, dict[Key, list[str]]] = defaultdict(dict)
    for criterion, verdict in ledger.verdicts.items():
        for run in verdict.runs:
            wanted[run.journal].setdefault((run.id, run.probe, run.attempt), []).append(criterion)
    found = {}
    for name, criteria in wanted.items():
        try:
            result = read_run(folder / name)
        except UsageError:
            # Journals are pruned and are not committed. The page says which conversations it lacks.
            continue
        for attempt in result.each_attempt():
            if (key := (result.header.id, attempt.verdict.id, attempt.verdict.attempt)) in criteria:
                found[key] = Shown(attempt.conversation, name, result.journal.evidence, criteria[key])
    return found
