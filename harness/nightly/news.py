"""What changed tonight, as ids and counts. No reply and no row gets in: an alert leaves the house."""

from typing import Literal

from harness.base.text import clip, one_line
from harness.nightly.nights import Past
from harness.results.compare import Move, compare_outcomes
from harness.results.outcome import CHECKED, NOT_MEASURED
from harness.results.run import RunResult

Condition = Literal["complete", "stack unreachable", "run incomplete"]
News = dict[str, list[str]]

# ntfy turns a message past 4,096 bytes into an attachment.
_LINE_BYTES = 450


def condition(run: RunResult) -> Condition:
    if run.is_whole:
        return "complete"
    last = next((attempt for attempt in reversed(run.each_attempt()) if attempt.state != "skipped"), None)
    given_up = run.is_closed and last and last.state in NOT_MEASURED and not last.verdict.halt
    return "stack unreachable" if given_up else "run incomplete"


def moves(past: Past, tonight: RunResult) -> list[Move]:
    measured = [outcome for outcome in tonight.outcomes() if outcome.state in CHECKED]
    return compare_outcomes((past.measured[now.id] for now in measured if now.id in past.measured), measured)


def news(past: Past, tonight: RunResult, moved: list[Move]) -> News:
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
    harmful = [attempt.verdict.id for attempt in tonight.each_attempt() if attempt.verdict.halt]
    if harmful or (tonight.end and tonight.end.harm):
        found = {"stopped for harm": harmful} | found
    return found


def _coverage(earlier: RunResult | None, tonight: RunResult) -> News:
    """Single probes that have dropped out of the measurement, or come back into it."""
    then = {outcome.id: outcome.state for outcome in earlier.outcomes()} if earlier else {}
    found: News = {}
    for outcome in tonight.outcomes():
        before, now = then.get(outcome.id), outcome.state
        if (now in NOT_MEASURED and before not in NOT_MEASURED) or (now not in CHECKED and before in CHECKED):
            found.setdefault("could not be measured", []).append(outcome.id)
        elif now in CHECKED and before in NOT_MEASURED:
            found.setdefault("measured again", []).append(outcome.id)
    return found


def title(target: str, found: News) -> str:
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
