"""How text is compared, and how it is shown without becoming a command."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache, wraps
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

_SHORT_CHARACTERS = 200
_INVISIBLE = re.compile("[\u00ad\u200b\u2060\ufeff]")
_UNPRINTABLE = re.compile(
    "[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
QUOTES = re.compile('["«»‹›‘’‚‛“”„‟′″ʼ＂＇「」]')
DASHES = re.compile("[\u2010-\u2015\u2212\ufe58\ufe63\uff0d]")
# Joiners, marks of direction, an emoji's style, a Russian stress, and the dot that İ keeps in lower case.
_SILENT = re.compile("[\u200c-\u200f\ufe0e\ufe0f\u0301\u0307](?<![^аеиоуыэюя]\u0301)(?<![^i]\u0307)")
# Only a pair of marks is emphasis: those of 2*3*4 and my_list_name are text. No pattern backtracks.
_EMPHASIS = {
    "`": re.compile(r"(`{1,3})([^`]++)\1"),
    "*": re.compile(r"(\*(?<!\d\*)\*{0,2})(?!\s)([^*]++)(?<!\s)\1"),
    "_": re.compile(r"(_(?<!\w_)_{0,2})(?!\s)((?:[^_]++|(?<=[^\W_])_(?=[^\W_]))++)(?<!\s)\1(?![^\W_])"),
}
_GROUPED_DIGITS = re.compile(r"[1-9](?<!\w.)(?<!\d[.,:].)\d{0,2}(?:[ \u00a0\u2007\u2009\u202f]\d{3}(?!\d))+")
_LETTERS = re.compile(r"[^\W\d_]+")
_LATIN = re.compile("[a-zA-Z]")
_CYRILLIC = re.compile("[\u0400-\u04ff]")


def _remembered(function: Callable[[str], T]) -> Callable[[str], T]:
    """Each check of a reply asks about it again, and a probe's own phrases come back all through a run."""
    short, long = lru_cache(maxsize=512)(function), lru_cache(maxsize=1)(function)
    return wraps(function)(lambda text: short(text) if len(text) <= _SHORT_CHARACTERS else long(text))


def composed(text: str) -> str:
    """One spelling for each letter: й typed as и and a breve becomes й."""
    return _INVISIBLE.sub("", unicodedata.normalize("NFC", text))


@_remembered
def fold(text: str) -> str:
    """Text without its letter case, composition, kinds of space and the dots of ё. Stored hashes rest on it."""
    return " ".join(_caseless(text).split())


@_remembered
def wording(text: str) -> str:
    """What a text says, however it was typeset: folded, with no emphasis, and with one kind of quote and of dash."""
    text = _SILENT.sub("", _caseless(text)).replace("ı", "i").replace("…", "...")
    # Twice, for italics inside bold.
    for mark in 2 * list(_EMPHASIS):
        text = _EMPHASIS[mark].sub(r"\2", text) if mark in text else text
    text = _GROUPED_DIGITS.sub(lambda number: "".join(number[0].split()), text)
    return " ".join(plain_signs(text).split())


def plain_signs(text: str) -> str:
    """Each quote as ' and each dash or minus as -. The length stays."""
    return DASHES.sub("-", QUOTES.sub("'", text))


@_remembered
def words(text: str) -> tuple[str, ...]:
    text = wording(text)
    marks = sorted(sign for sign in set(text) if unicodedata.category(sign) in ("Mn", "Mc"))
    return tuple(_word_pattern("".join(marks)).findall(text))


def _caseless(text: str) -> str:
    return composed(text).casefold().replace("ё", "е")


@lru_cache(maxsize=64)
def _word_pattern(marks: str) -> re.Pattern[str]:
    """`re` has no class for combining marks, such as the vowels of Hindi, so it is told those of the text."""
    run = rf"[^\W_]++(?:[{marks}]++[^\W_]*+)*+" if marks else r"[^\W_]++"
    # A number is one word with its sign and its fraction, and without its unit. 5f3a is no number.
    number = r"(?:(?<!\w)-)?\d++(?:[.,]\d++)*+(?![^\W\d]*+\d)"
    # What joins two runs into one word: my_list, can't, v2.5.
    joint = r"_|'(?=[^\W\d])|(?<=\d)[.,](?=\d)"
    return re.compile(rf"{number}|{run}(?:(?:{joint}){run})*+")


def mixed_words(text: str) -> list[str]:
    """Words that hold both Latin and Cyrillic letters, each once."""
    found = dict.fromkeys(_LETTERS.findall(text) if _LATIN.search(text) else ())
    return [word for word in found if _LATIN.search(word) and _CYRILLIC.search(word)]


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else as_json(value)


def as_json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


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


def kind_of(value: Any) -> str:
    names = {dict: "an object", list: "a list", str: "text", bool: "a boolean", type(None): "null"}
    return names.get(type(value), "a number")
