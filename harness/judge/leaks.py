"""Finds one probe's unanswered question in the replies of a later probe."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec import UNSET, UnsetType

from harness.base.text import as_json, fold, words
from harness.journal.records import ResetRecord, TurnRecord
from harness.probe.lemmas import has_lemmas
from harness.probe.matchers import Expectation, Matcher, as_matcher, listed

_TAIL_CHARACTERS = 2000
_REMEMBERED = 500
_SENTENCE = re.compile(r"(?<=[.!?…])\s+|\n")
_MARKUP = re.compile(r"</?\w+>|[*_`()«»\"]")
_REGEX_SIGNS = re.compile(r"\\.|[|()\[\]{}?*+.^$]")
_DIGITS = re.compile(r"\d+")
_COURTESY = re.compile(r"\b(чем|могу|еще)\b.*\bпомочь\b|\bчто-(нибудь|то) еще\b|\banything else\b|\bcan i help\b")


@dataclass(slots=True)
class _Question:
    # None when it was there before the first probe spoke: a sign-off, or the owner's own.
    asker: tuple[str, int] | None
    text: str
    first_word: tuple[str, ...]
    # The reply in which it first stood, made comparable, after a space.
    reply: str
    # The probe expected it, or an earlier reply ended without a question: it is no sign-off.
    deliberate: bool


class LeakDetector:
    """Give it every record of one conversation, in order."""

    def __init__(self) -> None:
        self._open: dict[str, _Question] = {}
        self._seen_plain_reply = False
        self._verified = False
        self._last_speaker = ""

    @property
    def suspect(self) -> str:
        """The probe that most likely parked whatever is parked now."""
        askers = [question.asker[0] for question in self._open.values() if question.asker]
        return askers[-1] if askers else self._last_speaker

    def see(self, record: ResetRecord | TurnRecord, wanted: Expectation | UnsetType) -> str:
        """How another probe's state reached this reply, or an empty text. `wanted` is the check of the reply."""
        if record.reply is None and not (isinstance(record, ResetRecord) and record.proven):
            return ""
        leak = self._follow_questions(record, wanted)
        if isinstance(record, TurnRecord):
            self._last_speaker = record.probe
            return leak
        self._verified = bool(record.proven)
        # The reply that proves a reset may well name the question that it cancelled.
        return leak if record.proven is None else ""

    def _follow_questions(self, record: ResetRecord | TurnRecord, wanted: Expectation | UnsetType) -> str:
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
            if (
                is_appended
                and question.asker not in (None, speaker)
                and self._leaked(sentence, sentences, record.say, wanted)
            ):
                assert question.asker
                leak = f'the reply repeats {as_json(question.text)}, left unanswered by probe "{question.asker[0]}"'
        for text, sentence in zip(raw, sentences, strict=True):
            if sentence.endswith("?") and sentence not in self._open and not _COURTESY.search(sentence):
                deliberate = self._seen_plain_reply or _expects(wanted, sentence)
                asked = _Question(speaker if spoken else None, text, words(record.say)[:1], reply, deliberate)
                self._open[sentence] = asked
                if len(self._open) > _REMEMBERED:
                    del self._open[next(iter(self._open))]
        return leak

    def _leaked(self, sentence: str, sentences: list[str], say: str, wanted: Expectation | UnsetType) -> bool:
        """The more of the earlier reply has come back, and the less this turn asked for it, the surer it is."""
        question = self._open[sentence]
        expected = _expects(wanted, sentence)
        alike = words(say)[:1] == question.first_word
        if question.reply not in " ".join(sentences):
            # Only the question is shared, as it would be if the stack had rightly asked it again.
            return question.deliberate and not (expected or alike or self._verified)
        if sentence not in sentences:
            # It ends a longer sentence, as in "Хорошо, в какой день?".
            return not (expected or self._verified)
        return not (expected and (alike or self._verified))


def _comparable(sentence: str) -> str:
    """A clock in a question moves on while it is parked."""
    return _DIGITS.sub("0", fold(sentence))


def _expects(wanted: Expectation | UnsetType, sentence: str) -> bool:
    """The check of the reply asks for some of this question's words."""
    if wanted is UNSET:
        return False
    matcher = as_matcher(wanted, "contains")
    stems = (" ".join(words(_comparable(text))) for text in _asked_for(matcher))
    return (
        any(len(stem) > 2 and stem in " ".join(words(sentence)) for stem in stems)
        or any(has_lemmas(sentence, _comparable(phrase)) for phrase in listed(matcher.lemma or []))
        or any(_expects(option, sentence) for option in matcher.any_ or ())
    )


def _asked_for(matcher: Matcher) -> Iterator[str]:
    for texts in (matcher.equals, matcher.exact, matcher.contains, matcher.word):
        yield from listed(texts or [])
    # What stands between a regex's own signs.
    yield from _REGEX_SIGNS.split(matcher.regex or "")
