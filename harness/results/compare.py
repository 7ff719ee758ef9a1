"""What moved between two runs, probe by probe. Totals are never compared: equal ones can hide a swap."""

import math
from collections.abc import Iterable, Iterator
from statistics import median
from typing import Any, Literal, NamedTuple, get_args

from harness.journal.changes import same
from harness.journal.conversations import Conversation
from harness.journal.records import RunRecord
from harness.results.notices import conditions, notices
from harness.results.outcome import CHECKED, FAILING, NOT_MEASURED, Outcome
from harness.results.replies import Wording, replies, verbatim
from harness.results.run import RunResult

Kind = Literal[
    "newly_failing",
    "no_longer_measured",
    "fails_differently",
    "fixed",
    "status_changed",
    "added",
    "removed",
    "definition_changed",
    "reply_changed",
    "latency_changed",
    "run_changed",
]
KINDS: tuple[Kind, ...] = get_args(Kind)

# A change counts when it reaches both the ratio and the milliseconds. One turn is far noisier than a run's median.
_TURN_THRESHOLD = (2.0, 100.0)
_RUN_THRESHOLD = (1.25, 50.0)


class Move(NamedTuple):
    kind: Kind
    # A probe's id; for the run as a whole, the name of what changed.
    id: str
    old: Any
    new: Any
    worse: bool = False
    detail: str = ""
    turn: int | None = None
    # Only the words of a reply changed: its checks went as before, and it names no other number.
    is_rewording: bool = False


def compare_runs(old: RunResult, new: RunResult) -> list[Move]:
    moves = compare_outcomes(old.outcomes(), new.outcomes())
    hashes = old.hashes(), new.hashes()
    edited = {probe for probe, digest in hashes[0].items() if hashes[1].get(probe, digest) != digest}
    for number, move in enumerate(moves):
        if move.kind == "fixed" and move.id in edited:
            moves[number] = move._replace(detail="its definition changed too")
        elif move.kind == "removed" and move.id in hashes[1]:
            moves[number] = move._replace(detail="still in its file, but not selected")
    both = edited.intersection(old.header.planned)
    moves += [Move("definition_changed", id, hashes[0][id], hashes[1][id]) for id in new.header.planned if id in both]
    return _in_order([*moves, *_run_moves(old, new)])


def compare_outcomes(old: Iterable[Outcome], new: Iterable[Outcome]) -> list[Move]:
    moves: list[Move] = []
    paired_ms: list[tuple[float, float]] = []
    unmatched = {outcome.id: outcome for outcome in old}
    for now in new:
        probe = now.id
        if (then := unmatched.pop(probe, None)) is None:
            moves.append(Move("added", probe, None, now.description, now.state in FAILING + NOT_MEASURED, now.reason))
            continue
        moves += _status_moves(then, now)
        moves += _reply_moves(then, now)
        before, after = _turn_ms(then), _turn_ms(now)
        for turn in (turn for turn in after if turn in before):
            paired_ms.append((before[turn], after[turn]))
            if _differ(before[turn], after[turn], _TURN_THRESHOLD):
                moves.append(Move("latency_changed", probe, before[turn], after[turn], turn=turn))
    moves += [Move("removed", probe, then.description, None) for probe, then in unmatched.items()]
    if len(paired_ms) > 1:
        old_ms, new_ms = (round(median(side), 2) for side in zip(*paired_ms, strict=True))
        if _differ(old_ms, new_ms, _RUN_THRESHOLD):
            moves.insert(0, Move("latency_changed", "(median of all turns)", old_ms, new_ms))
    return _in_order(moves)


def _in_order(moves: list[Move]) -> list[Move]:
    return sorted(moves, key=lambda move: KINDS.index(move.kind))


def _status_moves(then: Outcome, now: Outcome) -> Iterator[Move]:
    def move(kind: Kind, worse: bool, detail: str = "") -> Move:
        return Move(kind, now.id, then.description, now.description, worse, detail or now.reason)

    if then.state == "fail" and now.only_on_rerun:
        yield move("status_changed", False)
    elif (now.state in FAILING and then.state not in FAILING) or (then.state, now.state) == ("pass", "known"):
        yield move("newly_failing", True)
    elif then.state in CHECKED and now.state not in CHECKED:
        yield move("no_longer_measured", True)
    elif now.state == "pass" and then.state in (*FAILING, "known"):
        yield move("fixed", False)
    elif now.state in FAILING and (before := _failed_checks(then)) != (after := _failed_checks(now)):
        # A probe that now gets further before it fails is no worse.
        reached = max((turn for turn, _ in before), default=math.inf)
        yield move("fails_differently", any(turn <= reached for turn, _ in after - before))
    elif then.state != now.state:
        lost = now.state in NOT_MEASURED and then.state not in NOT_MEASURED
        yield move("status_changed", lost or (then.state, now.state) == ("flaky", "fail"))
    elif now.state in ("flaky", "pass") and (gain := now.passes * then.planned - then.passes * now.planned):
        yield move("status_changed", gain < 0 and now.state == "flaky")


def _failed_checks(outcome: Outcome) -> set[tuple[float, str]]:
    """By turn. The probe's own checks and its cleanup come after every turn, and harm before any."""
    failed: set[tuple[float, str]] = set()
    for attempt in outcome.attempts:
        if attempt.verdict.status == "fail":
            failed |= {(check.turn, check.name) for check in attempt.failed if not check.known} or {
                (math.inf, "cleanup")
            }
            if attempt.verdict.halt:
                failed.add((0, "halt"))
    return failed


def _reply_moves(then: Outcome, now: Outcome) -> Iterator[Move]:
    """A reply is new when no earlier attempt gave it to the same utterance."""
    old_talks, new_talks = ([attempt.conversation for attempt in outcome.attempts] for outcome in (then, now))
    if verbatim(new_talks) <= verbatim(old_talks):
        return
    before = _replies(old_talks)
    went_as_before = then.state == now.state == "pass" or (
        then.state == now.state and now.state in CHECKED and _failed_checks(then) == _failed_checks(now)
    )
    for place, shapes in _replies(new_talks).items():
        if earlier := before.get(place):
            for shape, variants in shapes.items():
                known = earlier.get(shape, [])
                if fresh := next((one for one in variants if not any(map(one.says_the_same, known))), None):
                    old = (known or next(iter(earlier.values())))[0]
                    is_rewording = went_as_before and not fresh.contradicts(old)
                    yield Move("reply_changed", now.id, old.text, fresh.text, turn=place[0], is_rewording=is_rewording)
                    break


def _replies(attempts: list[Conversation]) -> dict[tuple[int, str], dict[str, list[Wording]]]:
    found: dict[tuple[int, str], dict[str, list[Wording]]] = {}
    for attempt in attempts:
        for place, reply in replies(attempt):
            found.setdefault(place, {}).setdefault(reply.shape, []).append(reply)
    return found


def _turn_ms(outcome: Outcome) -> dict[int, float]:
    times: dict[int, list[float]] = {}
    for attempt in outcome.attempts:
        for turn, ms in attempt.latencies:
            times.setdefault(turn, []).append(ms)
    return {turn: round(median(ms), 2) for turn, ms in times.items()}


def _differ(one: float, other: float, threshold: tuple[float, float]) -> bool:
    low, high = sorted((one, other))
    return high >= low * threshold[0] and high - low >= threshold[1]


def _run_moves(old: RunResult, new: RunResult) -> Iterator[Move]:
    before, after = _setting(old.header), _setting(new.header)
    for name in before | after:
        if not same(before.get(name), after.get(name)):
            yield Move("run_changed", name, before.get(name), after.get(name))
    then, now = ({notice.title: notice for notice in notices(run)} for run in (old, new))
    for title, notice in (then | now).items():
        if (title in then) != (title in now):
            arose = title in now
            yield Move(
                "run_changed", title, not arose, arose, arose and notice.incomplete, "; ".join(notice.items) * arose
            )


def _setting(run: RunRecord) -> dict[str, Any]:
    # A new seed every run is no news.
    unusual = ", ".join(condition for condition in conditions(run) if not condition.startswith("shuffled"))
    return {"target": run.target, "evidence": run.evidence, "conditions": unusual or None} | _flat("about", run.about)


def _flat(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        return {name: value}
    return {path: leaf for key, item in value.items() for path, leaf in _flat(f"{name}.{key}", item).items()}
