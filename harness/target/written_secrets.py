"""Finds the tokens that are typed into a target's requests, and not taken from the environment."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any
from urllib.parse import unquote

from harness.target.secrets import SECRET_NAME, SHORTEST_TOKEN, Secrets

_REQUEST_KEYS = ("path", "query", "json", "form", "args", "command")
# Whatever these name is a secret. Other names, such as `key` and `session`, often hold an ordinary word.
_SURE_NAME = re.compile(
    r"(?:token|secret|pass(?:word|wd|phrase)|pwd|credentials?|cookie|authorization|jwt"
    r"|(?:api|access|secret|private|auth|app)[_-]?key|(?<![a-z])(?:pass|auth))$",
    re.IGNORECASE,
)
# `NAME=VALUE`, `NAME: VALUE` or `--NAME VALUE`, inside a text.
_ASSIGNMENT = re.compile(
    r"""(?<![\w-])(-[\w-]++(?= )|[\w-]++(?=["']?[=:]))(?=["']?[=: ] *["']?(?:(?i:bearer|basic|token) )?([^\s&"']+))"""
)
_PIECE = re.compile(r"[\w:.~%+-]+", re.ASCII)
_RUN = re.compile("[A-Za-z0-9]+")
_SCATTERED_DIGITS = re.compile(r"\d[A-Za-z]+\d")
_UNNAMED_TOKEN_LENGTH = 20
_URL_WITH_PASSWORD = re.compile(r"\b\w++://[^\s/:@]*+:[^\s/@]++@[^\s/]+")


def learn_written_secrets(table: Any, secrets: Secrets) -> None:
    """Of a target file as it was read, so that a complaint about the file cannot show one either."""
    for key, value in table.items() if isinstance(table, dict) else ():
        for name, text in _texts(key, value) if key in _REQUEST_KEYS else ():
            for url in _URL_WITH_PASSWORD.findall(text):
                secrets.add_credentials(url)
            for token in _tokens(name, text):
                if len(token) >= SHORTEST_TOKEN and "{{" not in token:
                    secrets.add(token)
                    secrets.add(unquote(token))
        learn_written_secrets(value, secrets)


def learn_tokens(answer: Any, secrets: Secrets) -> None:
    """Of a login's answer, which may hold more tokens than the target keeps."""
    secrets.add_texts([text for name, text in _texts("", answer) if _SURE_NAME.search(name)])


def _texts(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """Each value with its name: a key, or the option before it."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _texts(key, item)
    elif isinstance(value, list):
        for before, item in pairwise([name, *value]):
            yield from _texts(before if str(before).startswith("-") and isinstance(before, str) else name, item)
    else:
        yield name, str(value)


def _tokens(name: str, text: str) -> Iterator[str]:
    for key, value in [(name, text), *_ASSIGNMENT.findall(text)]:
        if not value.startswith("--") and (_SURE_NAME.search(key) or (SECRET_NAME.search(key) and _is_random(value))):
            yield value
            yield re.sub(r"(?i)^(bearer|basic|token) ", "", value)
    # In an address or a command, only the piece before names a value: /api/webhook/3f9a8c7d.
    for before, piece in pairwise(["", *_PIECE.findall(text)]):
        if _is_random(piece) if SECRET_NAME.search(before) else _is_plainly_a_token(piece):
            yield piece


def _is_random(text: str) -> bool:
    return bool(_SCATTERED_DIGITS.search(text)) or any(len(run) >= _UNNAMED_TOKEN_LENGTH for run in _RUN.findall(text))


def _is_plainly_a_token(text: str) -> bool:
    """An id is seldom in both cases, and a method's name seldom has digits in two places."""
    runs = (run for run in _RUN.findall(text) if len(run) >= _UNNAMED_TOKEN_LENGTH)
    return any(run not in (run.lower(), run.upper()) and _SCATTERED_DIGITS.search(run) for run in runs)
