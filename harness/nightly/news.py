"""What changed tonight, as ids and counts. No reply and no row gets in: an alert leaves the house."""

from typing import Literal

from harness.base.text import clip, one_line
from harness.journal.reading import Journal
from harness.journal.records import UNMEASURED
from harness.nightly.nights import Past, is_whole
from harness.results.compare import Move, compare_probes
from harness.results.run import CHECKED, NOT_MEASURED, outcomes

Condition = Literal["complete", "stack unreachable", "run incomplete"]
News = dict[str, list[str]]

# ntfy turns a message past 4,096 bytes into an attachment.
_LINE_BYTES = 450


def condition(journal: Journal) -> Condition:
    if is_whole(journal):
        return "complete"
    last = next((c.result for c in reversed(journal.conversations) if c.result.status != "skipped"), None)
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
        found |= _coverage(past.last_whole, tonight)
    # Harm is news every time.
    if harmful := [talk.result.id for talk in tonight.conversations if talk.result.halt]:
        found = {"stopped for harm": harmful} | found
    return found


def _coverage(earlier: Journal | None, tonight: Journal) -> News:
    """Single probes that have dropped out of the measurement, or come back into it."""
    then = {outcome.id: outcome.state for outcome in outcomes(earlier)} if earlier else {}
    found: News = {}
    for outcome in outcomes(tonight):
        before, now = then.get(outcome.id), outcome.state
        if (now in NOT_MEASURED and before not in NOT_MEASURED) or (now not in CHECKED and before in CHECKED):
            found.setdefault("could not be measured", []).append(outcome.id)
        elif now in CHECKED and before in NOT_MEASURED:
            found.setdefault("measured again", []).append(outcome.id)
    return found


def headline(target: str, found: News) -> str:
    return f"{target}: " + ", ".join(f"{len(ids)} {heading}" if ids else heading for heading, ids in found.items())


def message(found: News, totals: str) -> str:
    return "\n".join([*(_line(heading, ids) for heading, ids in found.items()), totals])


def _line(heading: str, ids: list[str]) -> str:
    line = heading.capitalize()
    for number, probe in enumerate(ids):
        longer = f"{line}{', ' if number else ': '}{one_line(clip(probe, 80))}"
        if len(longer.encode()) > _LINE_BYTES:
            return f"{line} and {len(ids) - number} more"
        line = longer
    return line
