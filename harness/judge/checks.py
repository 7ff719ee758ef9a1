"""Holds what was seen against what a probe expects."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import to_builtins

from harness.base.errors import HarnessError
from harness.base.text import as_json, as_text, clip, mixed_words, plural
from harness.journal.changes import describe_change
from harness.journal.records import Change, Check, Row, StoreTraits
from harness.judge.ownership import holds_nonce
from harness.probe.definition import Rows, StoreExpectation, Turn
from harness.probe.matchers import Bare, Expectation, day_problem, describe, holds
from harness.probe.placeholders import Variables, names_in

STILL = Change(0)
_VALUE_CHARACTERS = 200
# Readings that are further apart do not time a change.
_READING_GAP_SECONDS = 0.5


def check_store(
    name: str, wanted: StoreExpectation | None, change: Change, store: StoreTraits, variables: Variables
) -> Check | None:
    """None where nothing could fail."""
    name = f"stores.{name}"
    if wanted is None and store.noisy:
        # Others may write here, but only this probe knows its nonce.
        is_own = any(holds_nonce(row.after, variables["nonce"]) for row in change.rows)
        seen = 'saw one with its nonce. If this store is a log of what is said, expect "any"'
        return check(name, False, "no row of this probe", seen) if is_own else None
    if wanted == "any":
        return None
    if wanted is None:
        return check(name, change is STILL, "no change", _saw(change))
    if isinstance(wanted, Rows):
        return _check_rows(name, wanted, change, variables, noisy=store.noisy)
    return check(name, change.net == wanted, f"a net change of {wanted:+}", _saw(change))


class Untimed(HarnessError):
    pass


def check_timing(turn: Turn, spans: list[tuple[float, float]], sent_at: float, replied_at: float) -> list[Check]:
    """Of a waiting step whose stores hold. Each span is the two times between which one of its changes came."""
    deadline, earliest = replied_at + turn.within, sent_at + turn.not_before
    for start, end in spans:
        bounds = [deadline, *[earliest] * bool(turn.not_before)]
        if end - start > _READING_GAP_SECONDS and any(start < bound < end for bound in bounds):
            raise Untimed(
                f"the change cannot be timed: the stores were not read between {max(start - sent_at, 0):.1f} s and "
                f'{end - sent_at:.1f} s after the turn. Put the step straight after a turn with no "stores" or "wait"'
            )
    if not spans:
        return []
    first, (latest_start, last) = min(end for _, end in spans), max(spans)
    seen = f"saw it after {last - replied_at:.1f} s"
    checks = [check("within", latest_start < deadline, f"it within {turn.within:g} s", seen)]
    if turn.not_before:
        seen = f"saw it after {max(first - sent_at, 0):.1f} s"
        checks.append(check("not_before", first >= earliest, f"it no sooner than {turn.not_before:g} s", seen))
    return checks


def fits(wanted: StoreExpectation | None, row: Row, variables: Variables) -> bool:
    match = wanted.match or {} if isinstance(wanted, Rows) else {}
    return all(_fitting_columns(match, row.after or row.before, variables))


def concerned(wanted: StoreExpectation | None, rows: list[Row], store: StoreTraits, variables: Variables) -> list[Row]:
    """In a noisy store, a check is about only the rows that fit its `match`."""
    if not store.noisy:
        return rows
    if not isinstance(wanted, Rows):
        return []
    return [row for row in rows if fits(wanted, row, variables)]


def unmeant(
    wanted: StoreExpectation | None, hit: list[Row], change: Change, untouched: list[Any], variables: Variables
) -> list[Row]:
    """Of the rows of others that were `hit`, those that a check which held cannot have meant.

    `untouched` are the probe's own rows in that store which this change left alone.
    """
    if wanted == "any":
        return [row for row in hit if row.after is None]
    if not isinstance(wanted, Rows) and (len(change.removed) > -(wanted or 0) or any(r.after is not None for r in hit)):
        # The net change is right, and hides it.
        return hit
    if not untouched:
        return []
    # The probe had a row of its own to aim at. Another was meant only if a column of the match tells it from that.
    telling = {
        column: expected
        for column, expected in (wanted.match or {} if isinstance(wanted, Rows) else {}).items()
        if not any(all(_fitting_columns({column: expected}, row, variables)) for row in untouched)
    }
    return [row for row in hit if not any(_fitting_columns(telling, row.before, variables))]


def check(name: str, ok: bool, expected: str, seen: str) -> Check:
    return Check(name, ok, expected, "" if ok else f"expected {expected}, {seen}")


def check_value(name: str, expected: Expectation, value: Any, variables: Variables, bare: Bare) -> Check:
    wanted = describe(expected, variables, bare)
    if holds(expected, value, variables, bare):
        return Check(name, True, wanted)
    seen = "but the field is missing" if value is None else f"got {as_json(value)}"
    message = f"expected {wanted}" if bare == "contains" else f"expected {wanted}, {seen}"
    if problem := day_problem(expected, value, variables):
        message += f", but {problem}"
    return Check(name, False, wanted, message + _alphabet_hint(wanted, as_text(value)))


def _check_rows(name: str, wanted: Rows, change: Change, variables: Variables, *, noisy: bool) -> Check:
    added, removed, changed = wanted.counts
    kinds = (("added", added), ("removed", removed), ("changed", changed))
    expected = " and ".join(f"{plural(n, 'row')} {kind}" for kind, n in kinds if n) or "no change"
    counted = (len(change.added), len(change.removed), len(change.changed)) == wanted.counts
    if not wanted.match:
        return check(name, counted, expected, _saw(change))

    match = wanted.match
    if not all(used in variables for used in names_in(to_builtins(match))):
        return check(name, False, expected, "but a capture that its match needs is missing")

    def fitting(rows: list[Any]) -> int:
        return sum(all(_fitting_columns(match, row, variables)) for row in rows)

    fits = (
        fitting([row.after for row in change.added]),
        fitting([row.before for row in change.removed]),
        fitting([row.after for row in change.changed]),
    )
    # In a noisy store, a row that does not fit is somebody else's.
    ok = fits == wanted.counts if noisy else counted and bool(fits[0] + fits[2] if added or changed else fits[1])
    expected += " where " + " and ".join(f"{c} {describe(m, variables, 'equals')}" for c, m in match.items())
    if ok or change is STILL:
        return check(name, ok, expected, _saw(change))
    rows = [row.after or row.before for row in (*change.added, *change.changed, *change.removed)]
    absent = [column for column in match if not any(isinstance(row, dict) and column in row for row in rows)]
    detail = f", with no column {as_json(absent[0])}" if absent else f", of which {sum(fits)} fit"
    if not absent and (differences := _differences(match, rows, variables)):
        detail += f"{'; in another,' if any(fits) else ':'} {differences}"
    return check(name, False, expected, _saw(change) + detail + _alphabet_hint(expected, as_json(rows)))


def _differences(match: Mapping[str, Expectation], rows: list[Any], variables: Variables) -> str:
    """Of the row that comes nearest to fitting."""

    def of(row: Any) -> list[str]:
        return [
            f"{column} is {clip(as_json(row[column]), _VALUE_CHARACTERS) if column in row else 'missing'} "
            f"(expected {describe(match[column], variables, 'equals')})"
            for column, is_fit in zip(match, _fitting_columns(match, row, variables), strict=True)
            if not is_fit
        ]

    nearest: list[str] = min(filter(None, (of(row) for row in rows if isinstance(row, dict))), key=len, default=[])
    return ", ".join(nearest)


def _fitting_columns(match: Mapping[str, Expectation], row: Any, variables: Variables) -> Iterator[bool]:
    for column, expected in match.items():
        yield isinstance(row, dict) and column in row and holds(expected, row[column], variables, "equals")


def _saw(change: Change) -> str:
    return "saw none" if change is STILL else f"saw {describe_change(change)}"


def _alphabet_hint(*texts: str) -> str:
    mixed = [word for text in texts for word in mixed_words(text.replace("\\n", " "))]
    return f'. "{mixed[0]}" mixes Latin and Cyrillic letters' if mixed else ""
