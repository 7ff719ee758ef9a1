"""Decides which cleanup turns may be said. Asked to delete what is not there, an assistant may delete another row."""

from msgspec import UNSET, to_builtins

from harness.journal.changes import merged
from harness.journal.records import Changes, Shape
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
    templates = to_builtins([turn.say, turn.reply or None, turn.fields, turn.capture])
    return attempt.variables.keys() >= set(names_in(templates))


def may_say(attempt: AttemptJudge, turn: Turn) -> bool:
    if not (attempt.may_clean_up and can_fill(attempt, turn)):
        return False
    probe, begin, footprint = attempt.probe, attempt.begin, attempt.footprint
    stores_tell = probe.store_expectations() or attempt.reads_stores or footprint.was_swept
    # "Delete the last note" names no row, and is meant for the one that the probe was to write all the same.
    is_aimed = _names_a_row(turn) or (
        begin.writes and not probe.acts and not any(map(_names_a_row, probe.cleanup_turns))
    )
    if turn.always or not (stores_tell and is_aimed):
        return True
    return all(map(footprint.has_written, begin.writes)) and any(map(footprint.rows_in, begin.writes + begin.may_write))


def is_undone(attempt: AttemptJudge, changes: Changes, *, is_last: bool) -> bool:
    """These changes take back something that the probe did, and after its last cleanup turn all of it."""
    stores = [*attempt.begin.writes, *attempt.begin.may_write]
    stores = [store for store in stores if attempt.footprint.rows_in(store)] or list(attempt.footprint.standing)

    def size(standing: Changes) -> int:
        return sum(len(standing[store].rows) or abs(standing[store].net) for store in stores if store in standing)

    left = size(merged(attempt.footprint.standing, changes))
    return left < size(attempt.footprint.standing) and not (left and is_last)


def _names_a_row(turn: Turn) -> bool:
    return any(name != "now" for name in names_in(turn.say))
