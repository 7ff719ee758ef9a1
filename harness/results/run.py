"""What a run says of each probe, and what it leaves open. Every format takes its wording from here."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from harness.base.errors import UsageError
from harness.base.text import clip
from harness.journal.reading import Conversation, Journal
from harness.journal.records import MEASURED, UNMEASURED, ResetRecord
from harness.reports.transcript import transcript_text
from harness.reports.wording import describe_drift, describe_leftovers, reset_trouble
from harness.results.tally import Tally

# Worst first.
State = Literal[
    "fail", "flaky", "contaminated", "error", "blocked", "unreached", "known", "skipped", "unchecked", "pass"
]
STATES: tuple[State, ...] = get_args(State)
FAILING: tuple[State, ...] = ("fail", "flaky")
CHECKED: tuple[State, ...] = (*FAILING, "known", "pass")
NOT_MEASURED: tuple[State, ...] = (*UNMEASURED, "unreached")

_ITEMS_SHOWN = 20


@dataclass(slots=True)
class Outcome:
    """All the attempts at one probe in one run."""

    id: str
    state: State
    # Worst first.
    attempts: list[Conversation]
    planned: int

    @classmethod
    def of(cls, probe: str, attempts: Sequence[Conversation], repeat: int = 1) -> "Outcome":
        states = {_state(attempt) for attempt in attempts}
        if len(attempts) < repeat or not attempts:
            states.add("unreached")
        state = min(states, key=STATES.index)
        ordered = sorted(attempts, key=lambda attempt: STATES.index(_state(attempt)))
        return cls(
            probe, "flaky" if state == "fail" and "pass" in states else state, ordered, max(repeat, len(ordered))
        )

    @property
    def label(self) -> str:
        return state_label(self.state)

    @property
    def passes(self) -> int:
        return sum(attempt.result.status == "pass" for attempt in self.attempts)

    @property
    def score(self) -> str:
        """`2/3 passed`, for a probe that was repeated."""
        return f"{self.passes}/{self.planned} passed" if self.planned > 1 else ""

    @property
    def description(self) -> str:
        return f"{self.label} ({self.score})" if self.score else self.label

    @property
    def reason(self) -> str:
        if self.state == "unreached":
            return f"the run ended before {'its last attempt' if self.attempts else 'this probe'}"
        return clip(self.attempts[0].result.reason, 600)

    @property
    def story(self) -> str:
        """The worst attempt as printable text."""
        return self.reason if self.state == "unreached" else transcript_text(self.attempts[0])

    @property
    def examples(self) -> list[Conversation]:
        """One attempt for each way that it ended."""
        first: dict[State, Conversation] = {}
        for attempt in self.attempts:
            first.setdefault(_state(attempt), attempt)
        return list(first.values())

    @property
    def latencies_ms(self) -> list[float]:
        return [turn.ms for attempt in self.attempts for turn in attempt.turns if turn.ms is not None]


class Notice(NamedTuple):
    """Something about a run that no probe's status shows."""

    title: str
    items: list[str]
    # The run cannot count as a measurement of all that it planned.
    incomplete: bool = False


class Verdict(NamedTuple):
    tone: Literal["ok", "warn", "bad"]
    words: str
    totals: str


def state_label(state: State) -> str:
    return "not reached" if state == "unreached" else state


def outcomes(journal: Journal) -> list[Outcome]:
    if journal.run.kind == "eval":
        raise UsageError(
            f"{journal.path}: is a routing eval, not a run of probes. `probes eval --journal FILE` shows it."
        )
    return [Outcome.of(probe, attempts, journal.run.repeat) for probe, attempts in journal.by_probe().items()]


def notices(journal: Journal) -> list[Notice]:
    end, results = journal.end, [conversation.result for conversation in journal.conversations]
    cut_short = [end.stopped] if end and end.stopped else []
    if not journal.complete:
        cut_short = cut_short or ["the journal has no end: the run was killed, or is still going"]
    unmeasured = [] if any(result.status in MEASURED for result in results) else ["none passed and none failed"]
    resets = [line for talk in journal.conversations for line in talk.lines if isinstance(line, ResetRecord)]
    parked = list(filter(None, map(reset_trouble, journal.last_resets[-1:])))
    drift = (describe_drift(reset, journal.run) for reset in (*resets, *journal.last_resets) if reset.changes)
    found = [
        Notice("The run is incomplete", cut_short, incomplete=True),
        Notice("No probe was checked", unmeasured, incomplete=True),
        Notice("Outcome unknown", list(dict.fromkeys(result.id for result in results if result.outcome_unknown))),
        Notice("Left behind", describe_leftovers(end.left_behind) if end else []),
        Notice("Changed at a reset, and credited to no probe", list(filter(None, drift))),
        Notice("A question may still be parked after the last reset", parked),
        Notice("Known failures that now pass", list(dict.fromkeys(Tally.of(journal).now_passing))),
    ]
    return [notice._replace(items=_shortened(notice.items)) for notice in found if notice.items]


def verdict(states: Iterable[State], noticed: Sequence[Notice]) -> Verdict:
    """Green only when every probe passed and nothing is left open."""
    counts = Counter(states)
    totals = ", ".join(f"{counts[state]} {state_label(state)}" for state in STATES if counts[state]) or "no probes"
    incomplete = any(notice.incomplete for notice in noticed) or any(counts[state] for state in NOT_MEASURED)
    if any(counts[state] for state in FAILING):
        return Verdict("bad", "Failed, and not fully measured" if incomplete else "Failed", totals)
    if incomplete or not (counts["pass"] or counts["known"]):
        return Verdict("warn", "Not fully measured", totals)
    if counts["pass"] < counts.total():
        return Verdict("warn", "Not every probe passed", totals)
    return Verdict("warn", "Passed, with warnings", totals) if noticed else Verdict("ok", "Passed", totals)


def _state(attempt: Conversation) -> State:
    return "known" if attempt.result.known else attempt.result.status


def _shortened(items: list[str]) -> list[str]:
    hidden = len(items) - _ITEMS_SHOWN
    return [clip(item, 600) for item in items[:_ITEMS_SHOWN]] + [f"and {hidden} more, in the journal"] * (hidden > 0)
