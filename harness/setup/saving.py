"""Turns a recorded conversation into a probe that expects the same fields and store changes."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from msgspec import convert

from harness.base.text import as_text, fold, words
from harness.journal.records import MASK, Change, Row, Shape, StoreTraits, TurnRecord
from harness.probe.definition import Turn
from harness.probe.validation import passes_on_echo

NONCE = "{{nonce}}"
_HAS_NONCE = {"contains": NONCE}
# What another run will not see again: a number, or the mask that stands for a secret.
_PASSING = re.compile(rf"\d+|{re.escape(MASK)}")
_NAMES_AN_ID = re.compile(r"(?i:(?<![a-z])(?:uu?)?id$|session|conversation)|[a-z]I[Dd]$")


def literal(text: str) -> str:
    """As a template must spell it to send it unchanged."""
    return text.replace("{{", "{{{{")


def as_probe(name: str, turns: Sequence[TurnRecord], shape: Shape, nonce: str) -> dict[str, Any]:
    probe: dict[str, Any] = {"id": name}
    if reason := why_it_needs_consent(turns, shape):
        probe |= {"acts": True, "note": f'Marked "acts" because it {reason}.'}
    return probe | {"turns": [_turn(record, shape, nonce) for record in turns]}


def why_it_needs_consent(turns: Sequence[TurnRecord], shape: Shape) -> str:
    net: Counter[str] = Counter()
    for name, change in (item for record in turns for item in record.changes.items()):
        store = shape.stores[name]
        net[name] += change.net
        if store.acts:
            return f"touched a device or service ({name})"
        # Sent again, "remove the last note" would take another of the owner's, and pass.
        if not store.noisy and (any(row.foreign for row in change.rows) or net[name] < 0):
            return f"removed or changed rows that it had not added ({name})"
    return ""


def what_is_unchecked(turn: dict[str, Any]) -> str:
    if "reply" in turn:
        return "the reply is checked only for the nonce" if turn["reply"] == _HAS_NONCE else ""
    if "fields" in turn:
        return f"the reply's words are not checked, only its fields ({', '.join(turn['fields'])})"
    return "nothing about the reply is checked, so any answer passes"


def _turn(record: TurnRecord, shape: Shape, nonce: str) -> dict[str, Any]:
    reply = record.reply or ""
    turn: dict[str, Any] = {"say": literal(record.say).replace(nonce, NONCE)}
    if fields := _lasting_fields(record.fields, nonce):
        turn["fields"] = fields
    expected = {
        name: _expectation(change, shape.stores[name], nonce, record.say) for name, change in record.changes.items()
    }
    stores = {name: wanted for name, wanted in expected.items() if wanted}
    if stores or not all(store.noisy for store in shape.stores.values()):
        # Wording varies from one run to the next, so it is kept for the reader and not checked.
        turn |= {"reply": _HAS_NONCE} if nonce in fold(reply) else {}
        turn |= {"stores": stores, "note": f"The reply was: {reply}"}
        if passes_on_echo(convert(turn, Turn)):
            del turn["reply"]
        return turn
    turn["reply"] = _wording(fold(reply), nonce)
    if passes_on_echo(convert(turn, Turn)):
        turn["reply"] = {"equals": literal(fold(reply)).replace(nonce, NONCE)}
    return turn


def _lasting_fields(fields: dict[str, Any], nonce: str) -> dict[str, Any]:
    """Labels and flags. A number, or a text with a digit, is likely an id, a clock or a score."""
    return {
        name: value if isinstance(value, bool) else literal(value).replace(nonce, NONCE)
        for name, value in fields.items()
        if (isinstance(value, bool) or _is_lasting_text(value)) and not _NAMES_AN_ID.search(name)
    }


def _is_lasting_text(value: Any) -> bool:
    return isinstance(value, str) and not _PASSING.search(value)


def _wording(reply: str, nonce: str) -> dict[str, Any]:
    """With no store to check, it is all there is. Numbers in it are times and ids, which will differ."""
    parts = [literal(part.strip()).replace(nonce, NONCE) for part in _PASSING.split(reply) if part.strip()]
    return {"contains": parts} if parts else {"regex": r"\S" if MASK in reply else r"\d"} if reply else {"equals": ""}


def _expectation(change: Change, store: StoreTraits, nonce: str, said: str) -> int | dict[str, Any] | None:
    """None where nothing tells this turn's writes from somebody else's."""
    if not store.keyed:
        return None if store.noisy else change.net
    rows = {
        "added": [row.after for row in change.added],
        "removed": [row.before for row in change.removed],
        "changed": [row.after for row in change.changed],
    }

    def marked(row: Any) -> list[str]:
        return [name for name, value in row.items() if nonce in fold(as_text(value))] if isinstance(row, dict) else []

    written = rows["added"] + rows["changed"]
    candidates = written + rows["removed"] if store.noisy else written or rows["removed"]
    column = next((name for row in candidates for name in marked(row)), None)
    if store.noisy:
        rows = {kind: [row for row in found if column in marked(row)] for kind, found in rows.items()}
    counts = {kind: len(found) for kind, found in rows.items() if found}
    if column is not None:
        return {**counts, "match": {column: _HAS_NONCE}}
    match = {} if store.noisy else _lasting_columns([*change.added, *change.changed, *change.removed][0], said)
    return {**counts, "match": match} if match else counts


def _lasting_columns(row: Row, said: str) -> dict[str, Any]:
    """What another run must see too: words from the utterance, a state that was set, which old row it was."""
    columns = row.before if row.after is None else row.after
    before = row.before if isinstance(row.before, dict) else columns
    lasting: dict[str, Any] = {}
    for name, value in columns.items() if isinstance(columns, dict) else ():
        is_wording = _is_lasting_text(value) and words(value)
        was_said = is_wording and set(words(value)) <= set(words(said))
        was_set = (is_wording or isinstance(value, bool)) and before.get(name) != value
        names_old_row = row.foreign and row.after is not None and isinstance(value, str) and value == row.key
        if was_said or was_set or names_old_row:
            lasting[name] = literal(value) if isinstance(value, str) else value
    return lasting
