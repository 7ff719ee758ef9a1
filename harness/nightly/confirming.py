"""Sends a newly failing probe again, so that its alert tells a fault from bad luck."""

from collections.abc import Callable, Sequence

from harness.nightly.nights import Nights
from harness.probe.definition import Probe
from harness.results.outcome import FAILING, Outcome
from harness.results.run import RunResult

ATTEMPTS = 3


def confirm(
    probes: Sequence[Probe],
    tonight: RunResult,
    nights: Nights,
    unannounced: Sequence[str],
    send: Callable[[list[Probe], int], None],
) -> None:
    """`send` makes the attempt of that number at each probe, and `tonight` follows it."""
    failing = {outcome.id for outcome in tonight.outcomes() if outcome.state in FAILING}
    if not failing:
        return
    past = nights.past(failing, unannounced)
    failing -= {probe for probe in failing if (old := past.announced(probe)) and old.state == "fail"}
    for number in range(tonight.header.repeat + 1, ATTEMPTS + 1):
        safe = {outcome.id for outcome in tonight.outcomes() if outcome.id in failing and _is_safe(outcome)}
        send([probe for probe in probes if probe.id in safe and not probe.acts], number)


def rate(outcome: Outcome) -> str:
    """`fails 3 of 3`, or `flaky, 1 of 3`: the failures among the attempts that were measured."""
    measured = outcome.failures + outcome.passes
    if outcome.state not in FAILING:
        return outcome.label
    if len(outcome.attempts) == 1:
        return "not sent again"
    return f"{'flaky,' if outcome.passes else 'fails'} {outcome.failures} of {measured}"


def _is_safe(outcome: Outcome) -> bool:
    return not any(attempt.did_harm or attempt.verdict.outcome_unknown for attempt in outcome.attempts)
