"""Holds what was seen against what a probe expects. The runner and `rescore` both judge with this."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import UNSET, to_builtins

from harness.base.text import as_json, as_text, mixed_words, plural
from harness.journal.changes import describe_change, holds_nonce
from harness.journal.records import Change, Changes, Check, Row, StoreTraits
from harness.probe.definition import Rows, StoreExpectation, Turn
from harness.probe.matchers import Bare, Expectation, describe, holds, search
from harness.probe.placeholders import Variables, names_in

_STILL = Change(0)


def check_answer(turn: Turn, reply: str, fields: Mapping[str, Any], ms: float, variables: Variables) -> list[Check]:
    checks = []
    if turn.reply is not UNSET:
        checks.append(_check_value("reply", turn.reply, reply, variables, "contains"))
    for name, expected in (turn.fields or {}).items():
        checks.append(_check_value(f"fields.{name}", expected, fields.get(name), variables, "equals"))
    if turn.max_ms is not None:
        checks.append(_check("max_ms", ms <= turn.max_ms, f"at most {turn.max_ms:g} ms", f"took {ms:g} ms"))
    return checks


def capture(turn: Turn, reply: str, fields: Mapping[str, Any], variables: dict[str, Any]) -> list[Check]:
    """Adds the turn's captures to `variables`. An empty capture would match anything later, so it fails."""
    checks = []
    for name, how in (turn.capture or {}).items():
        value = search(how.regex, reply, variables) if how.regex else fields.get(how.field or "")
        found = value is not None and as_text(value).strip() != ""
        if found:
            variables[name] = value
        else:
            variables.pop(name, None)
        source = f"regex {as_json(how.regex)}" if how.regex else f"field {how.field}"
        checks.append(_check(f"capture.{name}", found, f"a value from {source}", "found none"))
    return checks


def check_stores(
    expected: Mapping[str, StoreExpectation],
    changes: Changes,
    stores: Mapping[str, StoreTraits],
    variables: Variables,
    written: Mapping[str, Mapping[str, Any]],
) -> list[Check]:
    """One check for each store that can fail. `written` holds, by key, the rows that this probe has added."""
    checks = []
    for name, traits in stores.items():
        wanted = expected.get(name)
        change = changes.get(name, _STILL)
        if wanted is None and traits.noisy:
            # Others may write here, but only this probe knows its nonce.
            if any(holds_nonce(row, variables["nonce"]) for row in (*change.added, *change.changed)):
                checks.append(
                    _check(
                        f"stores.{name}",
                        False,
                        "no row of this probe",
                        'saw one with its nonce. For a log, expect "any"',
                    )
                )
            continue
        if wanted == "any":
            continue
        if wanted is None:
            check = _check(f"stores.{name}", change is _STILL, "no change", _saw(change))
        elif isinstance(wanted, Rows):
            check = _check_rows(f"stores.{name}", wanted, change, variables, noisy=traits.noisy)
        else:
            check = _check(f"stores.{name}", change.net == wanted, f"a net change of {wanted:+}", _saw(change))
        own = written.get(name, {})
        if check.ok and wanted is not None and (row := _wrongly_hit(wanted or 0, change, own, variables, traits)):
            check = _check(check.name, False, check.expected, f"but it hit row {row.key}, which is not the probe's")
        checks.append(check)
    return checks


def foreign_rows(change: Change) -> list[Row]:
    return [row for row in (*change.removed, *change.changed) if row.foreign]


def _check(name: str, ok: bool, expected: str, seen: str) -> Check:
    return Check(name, ok, expected, "" if ok else f"expected {expected}, {seen}")


def _check_value(name: str, expected: Expectation, value: Any, variables: Variables, bare: Bare) -> Check:
    wanted = describe(expected, variables, bare)
    if holds(expected, value, variables, bare):
        return Check(name, True, wanted)
    seen = "but the field is missing" if value is None else f"got {as_json(value)}"
    message = f"expected {wanted}" if bare == "contains" else f"expected {wanted}, {seen}"
    return Check(name, False, wanted, message + _alphabet_hint(wanted, as_text(value)))


def _check_rows(name: str, wanted: Rows, change: Change, variables: Variables, *, noisy: bool) -> Check:
    added, removed, changed = wanted.counts
    kinds = (("added", added), ("removed", removed), ("changed", changed))
    expected = " and ".join(f"{plural(n, 'row')} {kind}" for kind, n in kinds if n) or "no change"
    counted = (len(change.added), len(change.removed), len(change.changed)) == wanted.counts
    if not wanted.match:
        return _check(name, counted, expected, _saw(change))

    match = wanted.match
    if not all(used in variables for used in names_in(to_builtins(match))):
        return _check(name, False, expected, "but a capture that its match needs is missing")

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
    if ok or change is _STILL:
        return _check(name, ok, expected, _saw(change))
    rows = [row.after or row.before for row in (*change.added, *change.changed, *change.removed)]
    absent = [column for column in match if not any(isinstance(row, dict) and column in row for row in rows)]
    detail = f", with no column {as_json(absent[0])}" if absent else f", of which {sum(fits)} fit"
    return _check(name, False, expected, _saw(change) + detail + _alphabet_hint(expected, as_json(rows)))


def _wrongly_hit(
    wanted: int | Rows, change: Change, own: Mapping[str, Any], variables: Variables, store: StoreTraits
) -> Row | None:
    """Somebody else's row that the expectation lets through, though it cannot have meant that one."""
    match = wanted.match or {} if isinstance(wanted, Rows) else {}
    hit = foreign_rows(change)
    if store.noisy:
        hit = [row for row in hit if all(_fitting_columns(match, row.after or row.before, variables))]
    if isinstance(wanted, int) and len(hit) > max(0, -wanted):
        # The net change is right, and hides it.
        return hit[-1]
    if not (hit and own) or any(row.key in own for row in (*change.removed, *change.changed)):
        return None
    # The probe's own rows stand untouched. Another was meant only if a column of the match tells it from them.
    telling = {
        column: expected
        for column, expected in match.items()
        if not any(all(_fitting_columns({column: expected}, row, variables)) for row in own.values())
    }
    return next((row for row in hit if not any(_fitting_columns(telling, row.before, variables))), None)


def _fitting_columns(match: Mapping[str, Expectation], row: Any, variables: Variables) -> Iterator[bool]:
    for column, expected in match.items():
        yield isinstance(row, dict) and column in row and holds(expected, row[column], variables, "equals")


def _saw(change: Change) -> str:
    return "saw none" if change is _STILL else f"saw {describe_change(change)}"


def _alphabet_hint(*texts: str) -> str:
    mixed = [word for text in texts for word in mixed_words(text.replace("\\n", " "))]
    return f'. "{mixed[0]}" mixes Latin and Cyrillic letters' if mixed else ""
