"""One utterance, spelt another way. Placeholders, and the words that a check needs as they are, stay."""

import re
from collections.abc import Iterator
from typing import Any

from harness.base.text import wording, words

_PLACEHOLDER = r"\{\{\{\{|\{\{[^{}]*\}\}"
# With its punctuation. A placeholder may hold spaces.
_WORD = re.compile(rf"((?:{_PLACEHOLDER}|\S)+)")
_PLACEHOLDER_OR_LETTER = re.compile(rf"({_PLACEHOLDER})|\w")
_BRACKETS = "\"'«»„“”‘’()[]"
_STOPS = ".!?…"
_PAUSES = ",:;"
_DASHES = "-–—"


class Speller:
    def __init__(self, checks: Any) -> None:
        """`checks` is the parsed data of all that looks for an utterance's words: matchers, and the cleanup."""
        texts = list(_texts(checks))
        self._exact = {part for text, is_exact in texts if is_exact for part in words(text)}
        # No matcher but `word` ignores punctuation.
        self._punctuated = {wording(word) for text, _ in texts for word in _WORD.findall(text)}

    def dictated(self, text: str) -> str:
        spaces, *rest = _WORD.split(text)
        spoken = zip(map(self._spoken, rest[::2]), rest[1::2], strict=True)
        return (spaces + "".join(word + space for word, space in spoken if word)).strip() or text

    def sentence(self, text: str) -> str:
        text, found = text.strip(), _WORD.findall(text)
        if not (self._is_exact(found[-1]) or text.rstrip(_BRACKETS).endswith(tuple(_STOPS + _PAUSES))):
            text += "."
        if self._is_exact(found[0]):
            return text
        return _PLACEHOLDER_OR_LETTER.sub(lambda first: first[1] or first[0].upper(), text, count=1)

    def ending_with(self, word: str, text: str) -> str:
        """The word goes before a closing full stop or question mark."""
        text = text.rstrip()
        body = text if self._keeps_punctuation(_WORD.findall(text)[-1]) else text.rstrip(_STOPS).rstrip()
        return f"{body} {word}{text.removeprefix(body)}".lstrip()

    def _spoken(self, word: str) -> str:
        if self._is_exact(word):
            return word
        if not self._keeps_punctuation(word):
            word = word.lstrip(_BRACKETS).rstrip(_BRACKETS + _STOPS + _PAUSES) if word.strip(_DASHES) else ""
        return _PLACEHOLDER_OR_LETTER.sub(lambda found: found[1] or found[0].lower().replace("ё", "е"), word)

    def _is_exact(self, word: str) -> bool:
        return not self._exact.isdisjoint(words(word))

    def _keeps_punctuation(self, word: str) -> bool:
        return self._is_exact(word) or wording(word) in self._punctuated


def _texts(value: Any, *, is_exact: bool = False) -> Iterator[tuple[str, bool]]:
    if isinstance(value, str):
        yield value, is_exact
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _texts(item, is_exact=is_exact or key == "exact")
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, is_exact=is_exact)
