"""What moved between two runs, probe by probe. Totals are never compared: equal ones can hide a swap."""

from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, repeat
from statistics import median
from typing import Any, Literal, NamedTuple, get_args

from harness.base.shelves import Shelf, ranked
from harness.journal.changes import same
from harness.journal.conversations import Conversation
from harness.journal.records import RunRecord
from harness.results.notices import conditions, filed_notices
from harness.results.outcome import AFTER_TURNS, CHECKED, FAILING, NOT_MEASURED, Outcome
from harness.results.replies import Repertoire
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


def compare_runs(old: RunResult, new: RunResult) -> Sequence[Move]:
    edited = Shelf(bool)
    for entry, across in zip(old.header.probes, chain(new.header.probes, repeat(None)), strict=False):
        if entry != across and new.entries.get(entry.id, entry).hash != entry.hash:
            edited[entry.id] = True

    def explained(move: Move) -> Move:
        if move.kind == "fixed" and move.id in edited:
            return move._replace(detail="its definition changed too")
        if move.kind == "removed" and move.id in new.entries:
            return move._replace(detail="still in its file, but not selected")
        return move

    planned = Shelf(bool, ((id, True) for id in old.header.planned if id in edited))
    both = (id for id in new.header.planned if id in planned)
    definitions = (Move("definition_changed", id, old.entries[id].hash, new.entries[id].hash) for id in both)
    moves = map(explained, compare_outcomes(old.by_probe(), new.by_probe()))
    return _in_order(chain(moves, definitions, _run_moves(old, new)))


def compare_outcomes(old: Mapping[str, Outcome], new: Mapping[str, Outcome]) -> Sequence[Move]:
    return _in_order(_probe_moves(old, new))


def _probe_moves(old: Mapping[str, Outcome], new: Mapping[str, Outcome]) -> Iterator[Move]:
    old_ms, new_ms = array("d"), array("d")
    for now in new.values():
        probe = now.id
        if (then := old.get(probe)) is None:
            yield Move("added", probe, None, now.description, now.state in FAILING + NOT_MEASURED, now.reason)
            continue
        yield from _status_moves(then, now)
        yield from _reply_moves(then, now)
        before, after = _turn_ms(then), _turn_ms(now)
        for turn in (turn for turn in after if turn in before):
            old_ms.append(before[turn])
            new_ms.append(after[turn])
            if _differ(before[turn], after[turn], _TURN_THRESHOLD):
                yield Move("latency_changed", probe, before[turn], after[turn], turn=turn)
    yield from (Move("removed", probe, old[probe].description, None) for probe in old if probe not in new)
    if len(old_ms) > 1:
        one, other = round(median(old_ms), 2), round(median(new_ms), 2)
        if _differ(one, other, _RUN_THRESHOLD):
            yield Move("latency_changed", "(median of all turns)", one, other)


def _in_order(moves: Iterable[Move]) -> Sequence[Move]:
    """Within a kind, what is about no single turn comes first."""
    return ranked(Move, moves, lambda move: 2 * KINDS.index(move.kind) + (move.turn is not None))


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
        reached = max((turn for turn, _ in before), default=AFTER_TURNS)
        yield move("fails_differently", any(turn <= reached for turn, _ in after - before))
    elif then.state != now.state:
        lost = now.state in NOT_MEASURED and then.state not in NOT_MEASURED
        yield move("status_changed", lost or (then.state, now.state) == ("flaky", "fail"))
    elif now.state in ("flaky", "pass") and (gain := now.passes * then.planned - then.passes * now.planned):
        yield move("status_changed", gain < 0 and now.state == "flaky")


def _failed_checks(outcome: Outcome) -> set[tuple[int, str]]:
    """By turn. The probe's own checks and its cleanup come after every turn, and harm before any."""
    failed: set[tuple[int, str]] = set()
    for attempt in outcome.attempts:
        if attempt.verdict.status == "fail":
            failed |= {(check.turn, check.name) for check in attempt.failed if not check.known} or {
                (AFTER_TURNS, "cleanup")
            }
            if attempt.verdict.halt:
                failed.add((0, "halt"))
    return failed


def _reply_moves(then: Outcome, now: Outcome) -> Iterator[Move]:
    """A reply is new when no earlier attempt gave it to the same utterance."""
    given = {reply for attempt in then.attempts for reply in attempt.replies}
    if all(given.issuperset(attempt.replies) for attempt in now.attempts):
        return
    went_as_before = then.state == now.state == "pass" or (
        then.state == now.state and now.state in CHECKED and _failed_checks(then) == _failed_checks(now)
    )
    for turn, old, fresh in Repertoire(_talks(then)).news_in(_talks(now)):
        is_rewording = went_as_before and not fresh.contradicts(old)
        yield Move("reply_changed", now.id, old.text, fresh.text, turn=turn, is_rewording=is_rewording)


def _talks(outcome: Outcome) -> Iterator[Conversation]:
    return (attempt.conversation for attempt in outcome.worst_first())


def _turn_ms(outcome: Outcome) -> dict[int, float]:
    times: dict[int, list[float]] = {}
    for attempt in outcome.worst_first():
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
    then, now = filed_notices(old), filed_notices(new)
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
