"""What changed tonight, as ids and counts. No reply and no row gets in: an alert leaves the house."""

from typing import Literal

from harness.journal import Journal
from harness.nightly.nights import Past
from harness.records import UNMEASURED
from harness.reports.compare import Move, compare_probes
from harness.reports.outcomes import CHECKED, NOT_MEASURED, outcomes
from harness.text import clip, one_line

Condition = Literal["complete", "stack unreachable", "run incomplete"]
News = dict[str, list[str]]

# ntfy turns a message past 4,096 bytes into an attachment.
_LINE_BYTES = 500


def condition(journal: Journal) -> Condition:
    if journal.complete and journal.end and not journal.end.stopped:
        return "complete"
    last = journal.conversations[-1].result if journal.conversations else None
    given_up = journal.complete and last and last.status in UNMEASURED and not last.halt
    return "stack unreachable" if given_up else "run incomplete"


def moves(past: Past, tonight: Journal) -> list[Move]:
    measured = {outcome.id: outcome.attempts for outcome in outcomes(tonight) if outcome.state in CHECKED}
    return compare_probes({probe: old for probe, old in past.measured.items() if probe in measured}, measured)


def news(past: Past, tonight: Journal, moved: list[Move]) -> News:
    """Each heading with the ids under it. Empty when tonight went as the owner already knows."""
    found: News = {}
    now, before = condition(tonight), condition(past.last_night) if past.last_night else "complete"
    if now != before:
        found["runs to its end again" if now == "complete" else now] = []
    for move in moved:
        if move.kind == "fixed":
            found.setdefault("fixed", []).append(move.id)
        elif move.worse:
            found.setdefault(
                "failing in a new way" if move.kind == "fails_differently" else "newly failing", []
            ).append(move.id)
    if now == "complete":
        # After a night that was cut short as a whole, nobody has been told of any single probe.
        unmeasured = _unmeasured(tonight)
        told = _unmeasured(past.last_night) if past.last_night and before == "complete" else {}
        found["could not be measured"] = [probe for probe in unmeasured if probe not in told]
        found["measured again"] = [o.id for o in outcomes(tonight) if o.id in told and o.state in CHECKED]
    return {heading: ids for heading, ids in found.items() if ids or "measured" not in heading}


def headline(target: str, found: News) -> str:
    return f"{target}: " + ", ".join(f"{len(ids)} {heading}" if ids else heading for heading, ids in found.items())


def message(found: News, totals: str) -> str:
    return "\n".join([*(_line(heading, ids) for heading, ids in found.items()), totals])


def _unmeasured(journal: Journal) -> dict[str, None]:
    return {outcome.id: None for outcome in outcomes(journal) if outcome.state in NOT_MEASURED}


def _line(heading: str, ids: list[str]) -> str:
    line = heading.capitalize()
    for number, probe in enumerate(ids):
        longer = f"{line}{', ' if number else ': '}{one_line(clip(probe, 80))}"
        if len(longer.encode()) > _LINE_BYTES:
            return f"{line} and {len(ids) - number} more"
        line = longer
    return line
