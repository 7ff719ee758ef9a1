"""What each status means, whose fault it is, and what to do. A run says it once, and not for each probe."""

from collections.abc import Iterable

from harness.results.outcome import Outcome

_MEANINGS = {
    "fail": "The assistant did not do what a check expects. Fix the assistant, or the check if it asks too much.",
    "flaky": "The probe both passed and failed, so the assistant is not consistent. --repeat shows how often it fails.",
    "contaminated": (
        "An earlier conversation may have reached into the probe, so it neither passed nor failed. "
        "The target's reset must cancel an open question, and its proof must fit: `probes doctor` tries both."
    ),
    "error": (
        "The probe could not be measured, so it neither passed nor failed. "
        "If a call went wrong, the stack may be down or the target wrong: `probes doctor` tries each call."
    ),
    "blocked": (
        "The probe was not sent, because something that it needs is not ready. "
        "Put right what the named check looks at, or correct that check in the target."
    ),
    "known": "The check failed, and the probe marks that as a known failure. It does not fail the run.",
    "unchecked": 'The probe ran and checked nothing, so it is no pass. Give a turn "reply", "fields" or "stores".',
    "revised": "The probe had passed, and then something came late, such as a write. Only the later status counts.",
}


def meanings(outcomes: Iterable[Outcome]) -> dict[str, str]:
    """Of the words that these outcomes are shown with."""
    shown: set[str] = set()
    for outcome in outcomes:
        if outcome.state == "flaky":
            shown.add("flaky")
        for attempt in outcome.attempts:
            # Harm is no matter of a check or a call, and has a notice of its own.
            if not attempt.did_harm:
                shown.add(attempt.state)
            if attempt.verdict.revised:
                shown.add("revised")
    return {word: meaning for word, meaning in _MEANINGS.items() if word in shown}
