"""Decides which cleanup turns may be said. Asked to delete what is not there, an assistant may delete another row."""

from msgspec import UNSET, to_builtins

from harness.journal.records import Change, Changes, Shape
from harness.judge.attempt import AttemptJudge
from harness.probe.definition import Probe, Turn, expected_counts
from harness.probe.placeholders import names_in


def planned_writes(probe: Probe, shape: Shape) -> tuple[list[str], list[str]]:
    """The stores in which a probe expects a new row, and the others in which a new row would fail no check."""
    expectations = probe.store_expectations()
    named = [(store, wanted) for stores in expectations for store, wanted in stores.items()]
    writes = {store for store, wanted in named if expected_counts(wanted)[0]}
    is_open = probe.stores is UNSET and any(turn.stores is UNSET for turn in probe.main_turns)
    allowed = set(shape.stores) if is_open else {store for store, wanted in named if wanted == "any"}
    return sorted(writes - shape.listening), sorted(allowed - writes - shape.noisy - shape.listening)


def can_fill(attempt: AttemptJudge, turn: Turn) -> bool:
    """No capture that the turn needs is missing."""
    before = to_builtins([turn.say, turn.capture, turn.answers])
    after = to_builtins([turn.reply or None, turn.fields])
    return attempt.variables.keys() >= {*names_in(before), *(set(names_in(after)) - turn.row_captures.keys())}


def may_say(attempt: AttemptJudge, number: int) -> bool:
    """Of the cleanup turn with this number, from 1."""
    turns, aimed, footprint = attempt.probe.cleanup_turns, aimed_turns(attempt), attempt.footprint
    turn, said, left = turns[number - 1], [n for n in aimed if n < number], [n for n in aimed if n >= number]
    if not (attempt.may_clean_up and can_fill(attempt, turn)):
        return False
    if number not in aimed:
        # It goes with the aimed turn before it, as its `да` does.
        return turn.always or not (said and _is_about_rows(attempt)) or said[-1] in attempt.cleanup_said
    rows = {store: footprint.rows_in(store) for store in _stores_to_undo(attempt)}
    if not (any(rows.values()) and all(map(footprint.has_written, rows))):
        return False
    if is_aimed_by_nonce(turn.say) and not any(map(footprint.may_hold_nonce, rows)):
        return False
    if not _names_a_row(turn) and any(map(footprint.has_company, rows)):
        return False
    if len(rows) == len({turns[n - 1].say for n in aimed}) == 1:
        return True
    # Nothing tells which turn is for which row, so they are said only as a whole, with a row for each.
    return (attempt.cleanup_said.issuperset(said) if said else all(rows.values())) and sum(rows.values()) >= len(left)


def is_aimed_by_nonce(say: str) -> bool:
    """And by no capture."""
    return set(names_in(say)) - {"now"} == {"nonce"}


def aimed_turns(attempt: AttemptJudge) -> list[int]:
    """The numbers of the cleanup turns that are said only while there is something to undo."""
    plans_to_read = attempt.probe.store_expectations() or any(turn.row_captures for turn in attempt.probe.main_turns)
    if not (plans_to_read or attempt.reads_stores or attempt.may_read_stores or attempt.footprint.swept):
        return []
    turns = [(number, turn) for number, turn in enumerate(attempt.probe.cleanup_turns, 1) if not turn.always]
    # "Delete the last note" names no row, and is meant for the one that the probe was to write all the same.
    return [n for n, turn in turns if _names_a_row(turn) or (n == turns[0][0] and _is_about_rows(attempt))]


def must_see_it_land(attempt: AttemptJudge, number: int) -> bool:
    """Landing late, this turn would be said twice or be blamed on the next probe. Only a nonce tells whose it is."""
    footprint = attempt.footprint
    is_unmarked = not footprint.claimed() and any(map(footprint.is_to_undo, footprint.standing))
    return number + 1 in aimed_turns(attempt) or (number == len(attempt.probe.cleanup) and is_unmarked)


def has_landed(attempt: AttemptJudge, changes: Changes, *, is_last: bool) -> bool:
    """These changes touch something that the probe did and, after its last cleanup turn, all of it."""
    standing = attempt.footprint.standing
    stores = [store for store in _stores_to_undo(attempt) if attempt.footprint.rows_in(store)] or list(standing)
    touched = []
    for store in stores:
        change, rows = changes.get(store, Change(0)), standing[store].rows
        if not rows or store in attempt.acting_stores:
            touched.append(store in changes)
        else:
            keys, own = {row.key for row in change.rows}, attempt.footprint.own(store)
            touched += (row.key in keys for row in rows if row.key in own or row.before is not None)
    return any(touched) and (all(touched) or not is_last)


def _is_about_rows(attempt: AttemptJudge) -> bool:
    """A probe that acts has a device to put back, whatever became of its rows."""
    return bool(attempt.begin.writes or attempt.footprint.swept) and not attempt.probe.acts


def _stores_to_undo(attempt: AttemptJudge) -> list[str]:
    return attempt.begin.writes + list(filter(attempt.footprint.has_written, attempt.begin.may_write))


def _names_a_row(turn: Turn) -> bool:
    return any(name != "now" for name in names_in(turn.say))
