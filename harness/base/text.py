"""How text is compared, and how it is shown without becoming a command."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import orjson

_INVISIBLE = re.compile("[\u00ad\u200b\u2060\ufeff]")
_UNPRINTABLE = re.compile(
    "[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# A number is one word with its sign and its fraction: 5 is not in -5 or 2.5.
_WORD = re.compile(r"(?:(?<!\w)-)?\d+(?:[.,]\d+)*\b|[^\W_]+(?:_[^\W_]+)*")
_LETTERS = re.compile(r"[^\W\d_]+")
_LATIN = re.compile("[a-zA-Z]")
_CYRILLIC = re.compile("[\u0400-\u04ff]")


def composed(text: str) -> str:
    """One spelling for each letter: й typed as и and a breve becomes й."""
    return _INVISIBLE.sub("", unicodedata.normalize("NFC", text))


def fold(text: str) -> str:
    """Text without its letter case, composition, kinds of space and the dots of ё."""
    return " ".join(composed(text).casefold().replace("ё", "е").split())


def words(text: str) -> list[str]:
    return _WORD.findall(fold(text))


def mixed_words(text: str) -> list[str]:
    """Words that hold both Latin and Cyrillic letters, each once."""
    found = dict.fromkeys(_LETTERS.findall(text))
    return [word for word in found if _LATIN.search(word) and _CYRILLIC.search(word)]


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else as_json(value)


def as_json(value: Any) -> str:
    return orjson.dumps(value).decode()


def printable(text: str) -> str:
    """Spells out each control character but the newline, so a terminal or XML reader sees plain text."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}… ({len(text):,} characters)"


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def unknown(kind: str, name: str, valid: Iterable[str]) -> str:
    """`unknown store "note". Did you mean "notes"?`"""
    import difflib

    choices = list(valid)
    problem = f"unknown {kind} {as_json(clip(printable(name), 80))}."
    if near := difflib.get_close_matches(name.strip().lower()[:80], choices, n=1):
        return f'{problem} Did you mean "{near[0]}"?'
    if not choices:
        return f"{problem} There are none here."
    return f"{problem} Choose from: {', '.join(choices[:20])}{', …' if len(choices) > 20 else ''}."
