"""What a run says of one probe. The ranking of results is here, and nowhere else."""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple, get_args

from msgspec import Struct
from msgspec.structs import replace

from harness.base.shelves import Shelf
from harness.base.text import clip
from harness.journal.conversations import Conversation
from harness.journal.records import MEASURED, UNMEASURED, ProbeRecord
from harness.results.replies import verbatim

# Worst first.
State = Literal[
    "fail", "flaky", "contaminated", "error", "blocked", "unreached", "known", "skipped", "unchecked", "pass"
]
STATES: tuple[State, ...] = get_args(State)
FAILING: tuple[State, ...] = ("fail", "flaky")
CHECKED: tuple[State, ...] = (*FAILING, "known", "pass")
NOT_MEASURED: tuple[State, ...] = (*UNMEASURED, "unreached")
MODEL_JUDGED = "model-judged"
# As a turn's number: the probe's own checks and its cleanup come after every turn.
AFTER_TURNS = sys.maxsize
_ATTEMPTS_AT_HAND = 3

Load = Callable[[Sequence[int]], Conversation]


class FailedCheck(NamedTuple):
    turn: int
    name: str
    known: bool


class AttemptResult(Struct, frozen=True, array_like=True, gc=False):
    """What is kept of an attempt. Its conversation stays in the journal until it is asked for."""

    verdict: ProbeRecord
    failed: tuple[FailedCheck, ...]
    reads_stores: bool
    model_judged: bool
    # Each answered turn's number and milliseconds.
    latencies: tuple[tuple[int, float], ...]
    # The checks that are marked `known`, and held.
    now_passing: tuple[str, ...]
    # A hash of each reply, by which `compare` need not read most conversations again. A live run has no use for it.
    replies: tuple[int, ...]
    offsets: tuple[int, ...]
    load: Load | None

    @classmethod
    def of(cls, conversation: Conversation, load: Load | None) -> "AttemptResult":
        verdict, turns = conversation.verdict, conversation.turns
        checks = [(turn.n, check) for turn in turns for check in turn.checks]
        places = [*checks, *((AFTER_TURNS, check) for check in verdict.checks)]
        is_measured = verdict.status in MEASURED
        return cls(
            replace(verdict, changes={}, checks=[], left_out=[]) if verdict.changes or verdict.checks else verdict,
            tuple(FailedCheck(n, check.name, bool(check.known)) for n, check in places if not check.ok),
            any(check.kind == "stores" for _, check in places),
            any(check.model_judged for _, check in places),
            tuple((turn.n, turn.ms) for turn in turns if turn.ms is not None),
            tuple(f"turn {n}: {check.name}" for n, check in checks if check.known and check.ok and is_measured),
            tuple(map(hash, verbatim(conversation))) if load else (),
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

    def revised(self, revision: "AttemptResult") -> "AttemptResult":
        offsets = self.offsets[:-1] + revision.offsets
        return replace(self, verdict=revision.verdict, failed=revision.failed, offsets=offsets)


class Attempts(Struct, frozen=True, array_like=True, gc=False):
    """Those at one probe, in the order that they ended. Past the first few, they are on the run's shelf."""

    first: tuple[AttemptResult, ...] = ()
    more: int = 0
    shelf: Shelf[AttemptResult] | None = None

    def __len__(self) -> int:
        return len(self.first) + self.more

    def __getitem__(self, place: int) -> AttemptResult:
        return self.first[place] if self.shelf is None or place < len(self.first) else self.shelf[self._key(place)]

    def __iter__(self) -> Iterator[AttemptResult]:
        return map(self.__getitem__, range(len(self))) if self.more else iter(self.first)

    def put(self, place: int, attempt: AttemptResult, shelf: Shelf[AttemptResult]) -> "Attempts":
        """Replaces one, or with the next place adds one."""
        if place < _ATTEMPTS_AT_HAND:
            return replace(self, first=(*self.first[:place], attempt, *self.first[place + 1 :]))
        shelf[self._key(place)] = attempt
        return Attempts(self.first, self.more + (place == len(self)), shelf)

    def _key(self, place: int) -> str:
        return f"{self.first[0].verdict.id} {place}"


class Outcome(Struct, frozen=True, array_like=True, gc=False):
    """All the attempts at one probe in one run."""

    id: str
    state: State
    attempts: Attempts
    # How many of them ended in each way.
    counts: dict[State, int]
    planned: int
    model_judged: bool
    # It passed on a `--rerun`, after a failure on the same build.
    only_on_rerun: bool = False

    @classmethod
    def of(cls, probe: str, attempts: Attempts, repeat: int = 1, min_pass: int = 0) -> "Outcome":
        counts: dict[State, int] = {}
        passes, did_harm, model_judged = 0, False, False
        for attempt in attempts:
            counts[attempt.state] = counts.get(attempt.state, 0) + 1
            # An attempt that only confirms a failure cannot make up for it.
            passes += attempt.state == "pass" and attempt.verdict.attempt <= repeat
            did_harm |= attempt.did_harm
            model_judged |= attempt.model_judged
        states = set(counts)
        if len(attempts) < repeat:
            states.add("unreached")
        if 0 < min_pass <= passes and not did_harm:
            states = {"pass"}
        return cls(probe, _worst(states), attempts, counts, max(repeat, len(attempts)), model_judged)

    def after_failure(self, earlier: State) -> "Outcome":
        """A pass on a `--rerun` counts together with the failure that it was sent again for."""
        return replace(self, state=_worst({earlier, "pass"}), only_on_rerun=True) if self.state == "pass" else self

    def worst_first(self) -> Iterator[AttemptResult]:
        return (one for state in sorted(self.counts, key=STATES.index) for one in self.attempts if one.state == state)

    @property
    def worst(self) -> AttemptResult:
        return next(self.worst_first())

    @property
    def label(self) -> str:
        return state_label(self.state)

    @property
    def passes(self) -> int:
        return self.counts.get("pass", 0)

    @property
    def failures(self) -> int:
        return self.counts.get("fail", 0)

    @property
    def is_excused(self) -> bool:
        """It passes only thanks to `--min-pass`."""
        return self.state == "pass" and self.passes < self.planned

    @property
    def score(self) -> str:
        """`2/3 passed`, for a probe that was repeated."""
        return f"{self.passes}/{self.planned} passed" if self.planned > 1 else ""

    @property
    def description(self) -> str:
        notes = ", ".join(filter(None, [self.score, MODEL_JUDGED * self.model_judged]))
        return f"{self.label} ({notes})" if notes else self.label

    @property
    def reason(self) -> str:
        if self.state == "unreached":
            return f"the run ended before {'its last attempt' if self.attempts else 'this probe'}"
        return "passed only on a --rerun" if self.only_on_rerun else clip(self.worst.verdict.reason, 600)

    @property
    def examples(self) -> list[Conversation]:
        """One attempt for each way that it ended."""
        states = sorted(self.counts, key=STATES.index)
        return [next(one for one in self.attempts if one.state == state).conversation for state in states]

    @property
    def latencies_ms(self) -> list[float]:
        return [ms for attempt in self.worst_first() for _, ms in attempt.latencies]


def state_label(state: State) -> str:
    return "not reached" if state == "unreached" else state


def percentile(ordered: Sequence[float], percent: int) -> float:
    """By nearest rank, so it is always a value that was measured."""
    return ordered[max(0, math.ceil(len(ordered) * percent / 100) - 1)]


def _worst(states: set[State]) -> State:
    state = min(states, key=STATES.index)
    return "flaky" if state == "fail" and "pass" in states else state
