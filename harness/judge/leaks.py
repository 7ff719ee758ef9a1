"""Finds one probe's unanswered question, or its late write, in a later probe. A pure function of records."""

import re
from dataclasses import dataclass
from typing import TypeVar

from harness.base.text import as_json, fold, words
from harness.journal.records import ProbeRecord, Record, ResetRecord, Shape, TurnRecord

T = TypeVar("T")

_TAIL_CHARACTERS = 2000
_REMEMBERED = 500
_SENTENCE = re.compile(r"(?<=[.!?…])\s+|\n")
_MARKUP = re.compile(r"</?\w+>|[*_`()«»\"]")
_DIGITS = re.compile(r"\d+")
_QUOTED = re.compile(r'"([^"]+)"')
_COURTESY = re.compile(r"\b(чем|могу|еще)\b.*\bпомочь\b|\bчто-(нибудь|то) еще\b|\banything else\b|\bcan i help\b")


@dataclass(slots=True)
class _Question:
    # None when it was there before the first probe spoke: a sign-off, or the owner's own.
    asker: tuple[str, int] | None
    text: str
    first_word: list[str]
    # The reply in which it first stood, made comparable, after a space.
    reply: str
    # The probe expected it, or an earlier reply ended without a question: it is no sign-off.
    deliberate: bool


class LeakDetector:
    """Give it every record of one conversation, in order."""

    def __init__(self, shape: Shape) -> None:
        self._noisy = shape.noisy
        self._open: dict[str, _Question] = {}
        self._seen_plain_reply = False
        self._verified = False
        self._nonces: dict[str, str] = {}
        self._last_speaker = ""

    @property
    def suspect(self) -> str:
        """The probe that most likely parked whatever is parked now."""
        askers = [question.asker[0] for question in self._open.values() if question.asker]
        return askers[-1] if askers else self._last_speaker

    def see(self, record: Record) -> str:
        """How another probe's state reached this record, or an empty text."""
        if isinstance(record, ProbeRecord) and record.nonce:
            _remember(self._nonces, record.nonce, record.id)
        if not isinstance(record, ResetRecord | TurnRecord) or record.reply is None:
            return ""
        if isinstance(record, ResetRecord):
            self._verified = bool(record.proven)
            # The reply that proves a reset may well name the question that it cancelled.
            leak = self._follow_questions(record)
            return leak if record.proven is None else ""
        self._last_speaker = record.probe
        return self._follow_questions(record) or self._late_write(record)

    def _follow_questions(self, record: ResetRecord | TurnRecord) -> str:
        tail = (record.reply or "")[-_TAIL_CHARACTERS:]
        spoken = isinstance(record, TurnRecord)
        if "?" not in tail:
            if spoken:
                self._open.clear()
                self._seen_plain_reply = True
            return ""

        raw = [sentence for sentence in _SENTENCE.split(_MARKUP.sub("", tail)) if sentence.strip()]
        sentences = [_comparable(sentence) for sentence in raw]
        reply = f" {' '.join(sentences)}"
        speaker = (record.probe or "", record.attempt)
        leak = ""
        for sentence, question in self._open.items():
            is_appended = reply.find(f" {sentence}") > 0 and reply != question.reply
            if is_appended and question.asker not in (None, speaker) and self._leaked(sentence, sentences, record):
                assert question.asker
                leak = f'{as_json(question.text)}, parked by probe "{question.asker[0]}", is appended to the reply'
        for text, sentence in zip(raw, sentences, strict=True):
            if sentence.endswith("?") and sentence not in self._open and not _COURTESY.search(sentence):
                deliberate = self._seen_plain_reply or _expects(record, sentence)
                asked = _Question(speaker if spoken else None, text, words(record.say)[:1], reply, deliberate)
                _remember(self._open, sentence, asked)
        return leak

    def _leaked(self, sentence: str, sentences: list[str], record: ResetRecord | TurnRecord) -> bool:
        """The more of the earlier reply has come back, and the less this turn asked for it, the surer it is."""
        question = self._open[sentence]
        expected = _expects(record, sentence)
        alike = words(record.say)[:1] == question.first_word
        if question.reply not in " ".join(sentences):
            # Only the question is shared, as it would be if the stack had rightly asked it again.
            return question.deliberate and not (expected or alike or self._verified)
        if sentence not in sentences:
            # It ends a longer sentence, as in "Хорошо, в какой день?".
            return not (expected or self._verified)
        return not (expected and (alike or self._verified))

    def _late_write(self, turn: TurnRecord) -> str:
        for store, change in turn.changes.items():
            for word in words(as_json([row.after for row in change.added])) if store not in self._noisy else ():
                if word in self._nonces:
                    return f'a late write of probe "{self._nonces[word]}" landed in {store}'
        return ""


def _remember(memory: dict[str, T], key: str, value: T) -> None:
    memory[key] = value
    if len(memory) > _REMEMBERED:
        del memory[next(iter(memory))]


def _comparable(sentence: str) -> str:
    """A clock in a question moves on while it is parked."""
    return _DIGITS.sub("0", fold(sentence))


def _expects(record: ResetRecord | TurnRecord, sentence: str) -> bool:
    """The turn's reply check asks for some of this question's words."""
    if isinstance(record, ResetRecord):
        return False
    wanted = " ".join(check.expected.partition("not (")[0] for check in record.checks if check.name == "reply")
    parts = [part for quoted in _QUOTED.findall(wanted) for part in quoted.split("|")]
    stems = [" ".join(words(_comparable(part))) for part in parts]
    return any(len(stem) > 2 and stem in " ".join(words(sentence)) for stem in stems)
