"""What changed tonight, as ids and counts. No reply and no row gets in: an alert leaves the house."""

from collections.abc import Iterator
from typing import Literal

from harness.base.text import clip, one_line
from harness.nightly.confirming import rate
from harness.nightly.nights import Past
from harness.results.builds import build_of
from harness.results.compare import Move, compare_outcomes
from harness.results.outcome import CHECKED, NOT_MEASURED
from harness.results.run import RunResult
from harness.results.standing import standing_after

Condition = Literal["complete", "stack unreachable", "run incomplete"]
News = dict[str, list[str]]

NEWLY_FAILING = "newly failing"

# ntfy turns a message past 4,096 bytes into an attachment.
_LINE_BYTES = 450


def condition(run: RunResult) -> Condition:
    if run.is_whole:
        return "complete"
    last = next((attempt for attempt in reversed([*run.each_attempt()]) if attempt.state != "skipped"), None)
    given_up = run.is_closed and last and last.state in NOT_MEASURED and not last.verdict.halt
    return "stack unreachable" if given_up else "run incomplete"


def moves(past: Past, tonight: RunResult) -> list[Move]:
    measured = {outcome.id: outcome for outcome in tonight.outcomes() if outcome.state in CHECKED}
    return list(compare_outcomes({probe: last.outcome for probe in measured if (last := past.last(probe))}, measured))


def news(past: Past, tonight: RunResult, moved: list[Move]) -> News:
    """Each heading with the ids under it. Empty when tonight went as the owner already knows."""
    found: News = {}
    now, before = condition(tonight), condition(past.last_night) if past.last_night else "complete"
    if now != before:
        found["runs to its end again" if now == "complete" else now] = []
    for heading, probe in _changes(past, tonight, moved):
        found.setdefault(heading, []).append(probe)
    if now == "complete":
        found |= _coverage(past.last_whole, tonight)
    # Harm is news every time.
    harmful = [attempt.verdict.id for attempt in tonight.each_attempt() if attempt.verdict.halt]
    if harmful or (tonight.end and tonight.end.harm):
        found = {"stopped for harm": harmful} | found
    return found


def _changes(past: Past, tonight: RunResult, moved: list[Move]) -> Iterator[tuple[str, str]]:
    """A flaky probe is news when it becomes so and when it settles, whatever single nights say."""
    hashes, build = tonight.hashes(), build_of(tonight.header)
    flaky: dict[str, str] = {}
    for outcome in (outcome for outcome in tonight.outcomes() if outcome.state in CHECKED):
        before = old.state if (old := past.announced(outcome.id)) else None
        now = standing_after(past.standing(outcome.id), outcome, hashes[outcome.id], build).state
        if now == "flaky" and before != now:
            flaky[outcome.id] = "now flaky" if before == "fail" or outcome.state == "pass" else NEWLY_FAILING
        elif before == "flaky":
            flaky[outcome.id] = {"fail": NEWLY_FAILING, "pass": "fixed"}.get(now, "")
    for move in (move for move in moved if move.id not in flaky):
        if move.kind == "fixed":
            yield "fixed", move.id
        elif move.worse:
            yield "failing in a new way" if move.kind == "fails_differently" else NEWLY_FAILING, move.id
    yield from ((heading, probe) for probe, heading in flaky.items() if heading)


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


def message(found: News, tonight: RunResult, totals: str) -> str:
    rates = {outcome.id: f" ({rate(outcome)})" for outcome in tonight.outcomes()}
    lines = (_line(heading, ids, rates if heading == NEWLY_FAILING else {}) for heading, ids in found.items())
    return "\n".join([*lines, totals])


def _line(heading: str, ids: list[str], rates: dict[str, str]) -> str:
    line = heading.capitalize()
    for number, probe in enumerate(ids):
        longer = f"{line}{', ' if number else ': '}{one_line(clip(probe, 80))}{rates.get(probe, '')}"
        if len(longer.encode()) > _LINE_BYTES:
            return f"{line} and {len(ids) - number} more"
        line = longer
    return line
