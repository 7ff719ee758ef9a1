"""Tells a reply that was reworded from one that only names another moment, row or nonce."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from harness.base.text import composed
from harness.journal.conversations import Conversation

_DAYS = "понедельник|вторник|сред[ау]|четверг|пятниц[ау]|суббот[ау]|воскресенье"
_MONTHS = "января|февраля|марта|апреля|мая|июня|июля|августа|сентября|октября|ноября|декабря"
# Not compiled here, since every run imports this file and few need it.
_VALUE = (
    r"(?i)\b(?P<id>[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\b|(?P<row>[№#] ?\d+)"
    r"|\b(?P<date>\d{4}-\d\d-\d\d(?:T[\d:.]*\d(?:Z|[+-]\d\d:\d\d)?)?"
    r"|\d\d?\.\d\d\.\d{2,4}|(?:0[1-9]|[12]\d|3[01])\.(?:0[1-9]|1[0-2])"
    rf"|\d\d? (?:{_MONTHS})(?: \d{{4}})?)\b"
    r"|\b(?P<time>\d\d?:\d\d(?::\d\d)?)\b"
    rf"|\b(?P<day>(?:во? )?(?:{_DAYS}))\b"
    r"|\b(?P<number>\d+)\b"
)


class Value(NamedTuple):
    text: str
    # The probe itself said it.
    said: bool
    # It may differ from run to run.
    passing: bool


class Wording(NamedTuple):
    text: str
    # The text without its nonce, and with the kind of each value in place of the value.
    shape: str
    values: tuple[Value, ...]

    def says_the_same(self, other: "Wording") -> bool:
        """A time may move with the clock, but not away from the one that the probe asked for."""
        return self.shape == other.shape and all(
            one.text == two.text or (one.passing and two.passing and one.said == two.said)
            for one, two in zip(self.values, other.values, strict=True)
        )

    def contradicts(self, other: "Wording") -> bool:
        """Each names a value that the other does not, and that is not one which differs in every run."""
        if self.shape == other.shape:
            return not self.says_the_same(other)
        mine, theirs = ({v.text for v in one.values if v.said or not v.passing} for one in (self, other))
        return bool(mine - theirs and theirs - mine)


def replies(attempt: Conversation) -> Iterator[tuple[tuple[int, str], Wording]]:
    """Each reply, under its turn's number and the shape of what was said."""
    turns, nonce = attempt.turns, attempt.verdict.nonce
    said = {_plain(found) for turn in turns for found in re.finditer(_VALUE, turn.say)}
    keys = {row.key for turn in turns for change in turn.changes.values() for row in change.added}
    for turn in turns:
        if turn.reply is not None:
            text = _without(nonce, turn.reply)
            values = tuple(
                Value(_plain(found), _plain(found) in said, passing=found.lastgroup != "number" or found[0] in keys)
                for found in re.finditer(_VALUE, text)
            )
            yield (turn.n, _shape(_without(nonce, turn.say))), Wording(text, _shape(text), values)


def verbatim(attempt: Conversation) -> Iterator[tuple[int, str]]:
    """Most replies differ between runs only in the nonce, which is far cheaper to see than their shape."""
    nonce = attempt.verdict.nonce
    return ((turn.n, _without(nonce, turn.reply)) for turn in attempt.turns if turn.reply is not None)


def _without(nonce: str, text: str) -> str:
    text = composed(text)
    for spelling in (nonce, nonce.capitalize(), nonce.upper()) if nonce else ():
        text = text.replace(spelling, "{{nonce}}")
    return text


def _shape(text: str) -> str:
    return re.sub(_VALUE, lambda found: f"\0{found.lastgroup}\0", text.replace("\0", "\\0"))


def _plain(found: re.Match[str]) -> str:
    """9:15 is 09:15."""
    return found[0].lower().lstrip("0")
