"""Tells a reply that was reworded from one that only names another moment, row or nonce."""

import re
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import chain
from typing import NamedTuple

from harness.base.shelves import Shelf
from harness.base.text import as_json, composed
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


# A turn's number, and the shape of what was said in it.
TurnShape = tuple[int, str]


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


class Repertoire:
    """The replies that some attempts gave. With many repeats they may all differ, so they are shelved."""

    def __init__(self, attempts: Iterable[Conversation]) -> None:
        self._first: dict[TurnShape, Wording] = {}
        # For each turn and shape, how many variants there are, each by its number, and which values they have.
        self._sizes, self._variants, self._seen = Shelf(int), Shelf(Wording), Shelf(bool)
        for turn, reply in chain.from_iterable(map(_replies, attempts)):
            self._first.setdefault(turn, reply)
            if (exact := _key(turn, reply.shape, reply.values)) not in self._seen:
                size = self._sizes.get(kind := _key(turn, reply.shape), 0)
                self._variants[f"{kind} {size}"], self._sizes[kind], self._seen[exact] = reply, size + 1, True

    def news_in(self, attempts: Iterable[Conversation]) -> Iterator[tuple[int, Wording, Wording]]:
        """For each turn that got a reply unlike all of these: its number, the nearest of these, and that reply.

        Of several such replies, it is one of the shape that came first.
        """
        ranks = Shelf(int)
        news: dict[TurnShape, tuple[int, Wording] | None] = {}
        for number, (turn, reply) in enumerate(chain.from_iterable(map(_replies, attempts))):
            best, kind = news.setdefault(turn, None), _key(turn, reply.shape)
            ranks[kind] = rank = ranks.get(kind, number)
            if turn in self._first and (best is None or rank < best[0]) and not self._has(turn, reply):
                news[turn] = rank, reply
        for turn, found in news.items():
            if found:
                yield turn[0], next(self._like(turn, found[1]), self._first[turn]), found[1]

    def _has(self, turn: TurnShape, reply: Wording) -> bool:
        is_seen = _key(turn, reply.shape, reply.values) in self._seen
        return is_seen or any(map(reply.says_the_same, self._like(turn, reply)))

    def _like(self, turn: TurnShape, reply: Wording) -> Iterator[Wording]:
        kind = _key(turn, reply.shape)
        return (self._variants[f"{kind} {number}"] for number in range(self._sizes.get(kind, 0)))


def _key(*parts: object) -> str:
    return blake2b(as_json(parts).encode(), digest_size=16).hexdigest()


def _replies(attempt: Conversation) -> Iterator[tuple[TurnShape, Wording]]:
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
