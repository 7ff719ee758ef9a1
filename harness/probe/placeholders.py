"""`{{name}}` and `{{now+1d:%Y-%m-%d}}`, filled once and only into values."""

import random
import re
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime, timedelta, timezone
from typing import Any

from harness.base.text import as_text

Variables = Mapping[str, Any]

NAME = re.compile(r"[^\W\d]\w*")
_PLACEHOLDER = re.compile(
    r"\{\{(?:(?P<braces>\{\{)"
    r"|\s*(?P<now>now)(?P<shifts>(?:[+-]\d{1,4}[smhdw])*)(?::(?P<format>[^{}]+?))?\s*\}\}"
    rf"|\s*(?P<name>{NAME.pattern})\s*\}}\}}"
    r"|(?!\{))"
)
_SHIFT = re.compile(r"([+-]\d+)([smhdw])")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_CONSONANTS = "бвгдзклмнпрстф"
_SYLLABLES = [consonant + vowel for consonant in _CONSONANTS for vowel in "аиоуэ"]
NONCE_LENGTH = 11
# Seeded by the system, so that a test which calls random.seed() cannot repeat yesterday's nonce.
_random = random.Random()


def new_nonce() -> str:
    """A pronounceable word, one of 2.4e10. It ends in a consonant, so an inflected form still contains it."""
    return "".join(_random.choices(_SYLLABLES, k=5)) + _random.choice(_CONSONANTS)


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
            return escape(_time(variables["now"], found["shifts"], found["format"]))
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


def _time(moment: datetime, shifts: str, pattern: str | None) -> str:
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
    return moment.strftime(pattern) if pattern else moment.isoformat(timespec="seconds")
