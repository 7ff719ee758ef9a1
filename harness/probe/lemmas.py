"""Finds words in any inflected form. A word's own alphabet tells its language."""

import re
from collections.abc import Hashable
from functools import cache, lru_cache
from typing import Any

from harness.base.text import words

_DENIALS = frozenset({"не", "not"})
_RUSSIAN = re.compile("[а-я]+")
_CASE_ENDING = re.compile("[ауеыи]|[ое][мв]|ам|ами|ах")
# The last letter of "is", "was" and "his" is no plural.
_SHORTEST_PLURAL = 4


def has_lemmas(text: str, phrase: str) -> bool:
    """The phrase's words stand side by side, with no «не» among them or just before them."""
    wanted, found = words(phrase), words(text)
    for start in range(len(found) - len(wanted) + 1):
        is_denied = start and found[start - 1] in _DENIALS
        if not is_denied and all(map(_is_form, wanted, found[start : start + len(wanted)])):
            return True
    return False


@lru_cache(maxsize=4096)
def _is_form(wanted: str, found: str) -> bool:
    if wanted == found:
        return True
    # The grammar of a name or a nonce can only be guessed, and one that ends in «ил» is guessed to be a verb.
    has_ending = found.startswith(wanted) and _CASE_ENDING.fullmatch(found, len(wanted))
    if has_ending and not _analyzer().word_is_known(wanted):
        return True
    return not _lemmas(wanted).isdisjoint(_lemmas(found))


@lru_cache(maxsize=4096)
def _lemmas(word: str) -> frozenset[Hashable]:
    if _RUSSIAN.fullmatch(word):
        return frozenset((parse.normal_form, _verb_form(parse.tag)) for parse in _analyzer().parse(word))
    from inflection import singularize

    word = word.removesuffix("'s")
    return frozenset({word, singularize(word) if len(word) >= _SHORTEST_PLURAL else word})


def _verb_form(tag: Any) -> Hashable:
    """What tells an order from a promise and from a fact. It is all None for a word that is no verb."""
    return str(tag.tense), str(tag.mood), str(tag.involvement), str(tag.voice)


@cache
def _analyzer() -> Any:
    from pymorphy3 import MorphAnalyzer

    return MorphAnalyzer()
