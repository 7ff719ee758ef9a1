"""What a run says of one probe. The ranking of results is here, and nowhere else."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from msgspec.structs import replace

from harness.base.text import clip
from harness.journal.conversations import Conversation
from harness.journal.records import MEASURED, UNMEASURED, ProbeRecord

# Worst first.
State = Literal[
    "fail", "flaky", "contaminated", "error", "blocked", "unreached", "known", "skipped", "unchecked", "pass"
]
STATES: tuple[State, ...] = get_args(State)
FAILING: tuple[State, ...] = ("fail", "flaky")
CHECKED: tuple[State, ...] = (*FAILING, "known", "pass")
NOT_MEASURED: tuple[State, ...] = (*UNMEASURED, "unreached")
MODEL_JUDGED = "model-judged"

Load = Callable[[Sequence[int]], Conversation]


class FailedCheck(NamedTuple):
    # The probe's own checks come after every turn.
    turn: float
    name: str
    known: bool


@dataclass(slots=True)
class AttemptResult:
    """What is kept of an attempt. Its conversation stays in the journal until it is asked for."""

    verdict: ProbeRecord
    failed: tuple[FailedCheck, ...]
    reads_stores: bool
    model_judged: bool
    # Each answered turn's number and milliseconds.
    latencies: tuple[tuple[int, float], ...]
    # The checks that are marked `known`, and held.
    now_passing: tuple[str, ...]
    offsets: tuple[int, ...]
    load: Load | None

    @classmethod
    def of(cls, conversation: Conversation, load: Load | None) -> "AttemptResult":
        verdict, turns = conversation.verdict, conversation.turns
        checks = [(turn.n, check) for turn in turns for check in turn.checks]
        places = [*checks, *((math.inf, check) for check in verdict.checks)]
        is_measured = verdict.status in MEASURED
        return cls(
            replace(verdict, changes={}, checks=[], left_out=[]) if verdict.changes or verdict.checks else verdict,
            tuple(FailedCheck(n, check.name, bool(check.known)) for n, check in places if not check.ok),
            any(check.kind == "stores" for _, check in places),
            any(check.model_judged for _, check in places),
            tuple((turn.n, turn.ms) for turn in turns if turn.ms is not None),
            tuple(f"turn {n}: {check.name}" for n, check in checks if check.known and check.ok and is_measured),
            tuple(conversation.offsets),
            load,
        )

    @property
    def state(self) -> State:
        return "known" if self.verdict.known else self.verdict.status

    @property
    def did_harm(self) -> bool:
        return bool(self.verdict.halt) or self.verdict.cause == "harm"

    @property
    def conversation(self) -> Conversation:
        assert self.load
        return self.load(self.offsets)

    def revise(self, revision: "AttemptResult") -> None:
        self.verdict, self.failed = revision.verdict, revision.failed
        self.offsets = self.offsets[:-1] + revision.offsets


@dataclass(slots=True)
class Outcome:
    """All the attempts at one probe in one run."""

    id: str
    state: State
    # Worst first.
    attempts: list[AttemptResult]
    planned: int
    # It passed on a `--rerun`, after a failure on the same build.
    only_on_rerun: bool = False

    @classmethod
    def of(cls, probe: str, attempts: Sequence[AttemptResult], repeat: int = 1, min_pass: int = 0) -> "Outcome":
        ordered = sorted(attempts, key=lambda attempt: STATES.index(attempt.state))
        states = {attempt.state for attempt in ordered}
        if len(ordered) < repeat:
            states.add("unreached")
        # An attempt that only confirms a failure cannot make up for it.
        passes = sum(attempt.state == "pass" and attempt.verdict.attempt <= repeat for attempt in attempts)
        if 0 < min_pass <= passes and not any(attempt.did_harm for attempt in attempts):
            states = {"pass"}
        return cls(probe, _worst(states), ordered, max(repeat, len(ordered)))

    def follow_failure(self, earlier: State) -> None:
        """A pass on a `--rerun` counts together with the failure that it was sent again for."""
        if self.state == "pass":
            self.state, self.only_on_rerun = _worst({earlier, "pass"}), True

    @property
    def label(self) -> str:
        return state_label(self.state)

    @property
    def passes(self) -> int:
        return sum(attempt.state == "pass" for attempt in self.attempts)

    @property
    def failures(self) -> int:
        return sum(attempt.state == "fail" for attempt in self.attempts)

    @property
    def is_excused(self) -> bool:
        """It passes only thanks to `--min-pass`."""
        return self.state == "pass" and self.passes < self.planned

    @property
    def score(self) -> str:
        """`2/3 passed`, for a probe that was repeated."""
        return f"{self.passes}/{self.planned} passed" if self.planned > 1 else ""

    @property
    def model_judged(self) -> bool:
        return any(attempt.model_judged for attempt in self.attempts)

    @property
    def description(self) -> str:
        notes = ", ".join(filter(None, [self.score, MODEL_JUDGED * self.model_judged]))
        return f"{self.label} ({notes})" if notes else self.label

    @property
    def reason(self) -> str:
        if self.state == "unreached":
            return f"the run ended before {'its last attempt' if self.attempts else 'this probe'}"
        return "passed only on a --rerun" if self.only_on_rerun else clip(self.attempts[0].verdict.reason, 600)

    @property
    def examples(self) -> list[Conversation]:
        """One attempt for each way that it ended."""
        first = {attempt.state: attempt for attempt in reversed(self.attempts)}
        return [attempt.conversation for attempt in reversed(first.values())]

    @property
    def latencies_ms(self) -> list[float]:
        return [ms for attempt in self.attempts for _, ms in attempt.latencies]


def state_label(state: State) -> str:
    return "not reached" if state == "unreached" else state


def percentile(ordered: Sequence[float], percent: int) -> float:
    """By nearest rank, so it is always a value that was measured."""
    return ordered[max(0, math.ceil(len(ordered) * percent / 100) - 1)]


def _worst(states: set[State]) -> State:
    state = min(states, key=STATES.index)
    return "flaky" if state == "fail" and "pass" in states else state
