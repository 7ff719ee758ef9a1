"""`{{name}}` and `{{now+1d:%Y-%m-%d}}`, filled once and only into values."""

import random
import re
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime, timedelta, timezone
from typing import Any

from harness.base.text import as_text
from harness.journal.records import Language

Variables = Mapping[str, Any]
# Among the variables, under keys that no placeholder can name: the target's language, and the last reply's Unix time.
LANGUAGE, REPLIED_AT = "@language", "@replied_at"

NAME = re.compile(r"[^\W\d]\w*")
_PLACEHOLDER = re.compile(
    r"\{\{(?:(?P<braces>\{\{)"
    r"|\s*(?P<now>now)(?P<shifts>(?:[+-]\d{1,4}[smhdw])*)(?::(?P<format>[^{}]+?))?\s*\}\}"
    rf"|\s*(?P<name>{NAME.pattern})\s*\}}\}}"
    r"|(?!\{))"
)
_SHIFT = re.compile(r"([+-]\d+)([smhdw])")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_DIRECTIVE = re.compile(r"%[-_0^#]*(.)")
_ALPHABETS: dict[Language, tuple[str, str]] = {"ru": ("бвгдзклмнпрстф", "аиоуэ"), "en": ("bvgdzklmnprstf", "aioue")}
NONCE_LENGTH = 11
# Seeded by the system, so that a test which calls random.seed() cannot repeat yesterday's nonce.
_random = random.Random()


def new_nonce(language: Language = "ru") -> str:
    """A pronounceable word, one of 2.4e10. It ends in a consonant, so an inflected form still contains it."""
    consonants, vowels = _ALPHABETS[language]
    letters = zip(_random.choices(consonants, k=5), _random.choices(vowels, k=5), strict=True)
    return "".join(map("".join, letters)) + _random.choice(consonants)


def each_time(variables: Variables) -> Iterator[Variables]:
    """With {{now}} at the probe's start, and then at its last reply, since a turn may cross a minute or midnight."""
    yield variables
    if replied_at := variables.get(REPLIED_AT):
        yield {**variables, "now": datetime.fromtimestamp(replied_at, variables["now"].tzinfo)}


def names_in(value: Any) -> Iterator[str]:
    """The variables that a template uses. Raises ValueError on a `{{` that opens no placeholder."""
    if isinstance(value, str) and "{{" in value:
        for found in _PLACEHOLDER.finditer(value):
            if name := found["now"] or found["name"]:
                yield name
            elif not found["braces"]:
                raise ValueError(
                    f'"{value[found.start() :][:30]}" is not a placeholder. '
                    "Write {{name}} or {{now+1d:%Y-%m-%d}}, or {{{{ for two literal braces."
                )
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from names_in(item)


def sole_name(text: str) -> str | None:
    """The variable's name, when the text is that placeholder and nothing else."""
    found = _PLACEHOLDER.fullmatch(text)
    return found["name"] if found else None


def fill_text(text: str, variables: Variables, escape: Callable[[str], str] = str) -> str:
    if "{{" not in text:
        return text

    def replacement(found: re.Match[str]) -> str:
        if found["now"]:
            moment = _shifted(variables["now"], found["shifts"])
            return escape(_formatted(moment, found["format"], variables.get(LANGUAGE)))
        if found["name"]:
            value = variables[found["name"]]
            return "" if value is None else escape(as_text(value))
        return escape("{{")

    return _PLACEHOLDER.sub(replacement, text)


def fill(value: Any, variables: Variables) -> Any:
    """Fills each string inside a value. A string that is one placeholder keeps the variable's type."""
    if isinstance(value, str):
        name = sole_name(value)
        return variables[name] if name else fill_text(value, variables)
    if isinstance(value, dict):
        return {key: fill(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [fill(item, variables) for item in value]
    return value


def _shifted(moment: datetime, shifts: str) -> datetime:
    # Python gives this machine's time as a bare offset, which knows of no clock change. As a zone, None does.
    is_local = isinstance(moment.tzinfo, timezone) and moment.utcoffset() == moment.astimezone().utcoffset()
    zone = None if is_local else moment.tzinfo
    for amount, unit in _SHIFT.findall(shifts):
        step = timedelta(**{_UNITS[unit]: int(amount)})
        # Days keep the time on the wall across a clock change; hours are time that passes.
        if unit in "dw":
            wall = moment.replace(tzinfo=zone) + step
            moment = wall.replace(tzinfo=wall.astimezone(zone).tzinfo)
        else:
            moment = (moment.astimezone(UTC) + step).astimezone(zone)
    return moment


def _formatted(moment: datetime, pattern: str | None, language: Language | None) -> str:
    if not pattern:
        return moment.isoformat(timespec="seconds")
    # «3 января», but «январь» by itself.
    month = "M" if {"d", "e"} & set(_DIRECTIVE.findall(pattern)) else "L"
    names = {"B": month * 4, "b": month * 3, "A": "EEEE", "a": "EEE"}

    def named(directive: re.Match[str]) -> str:
        if not (language and directive[1] in names):
            return directive[0]
        from babel.dates import format_date

        return format_date(moment, names[directive[1]], language)

    return moment.strftime(_DIRECTIVE.sub(named, pattern))
