"""Reads `${NAME}` from the environment, and keeps the secret ones out of every output."""

import base64
import json
import re
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, quote, quote_plus, unquote, urlsplit

from harness.base.errors import UnsetVariable
from harness.base.places import Steps, dotted
from harness.journal.records import MASK

_VARIABLE = re.compile(r"\$(?:(?P<escaped>\$\{)|\{(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^}]*))?\}|\{)")
SECRET_NAME = re.compile("token|secret|pass|pwd|key|auth|credential|cookie|session|hook|push|topic", re.IGNORECASE)
_TEMPLATE_KEYS = {"path", "headers", "query", "json", "form", "args"}
# A shorter piece of a secret address, such as `up` in `?status=up`, is an ordinary word.
SHORTEST_TOKEN = 8
# A cookie may be renewed in every response, and each new secret costs a pattern of all the others.
_PASSING_SECRETS = 32


class Secrets:
    def __init__(self) -> None:
        self._lasting: set[str] = set()
        self._passing: deque[set[str]] = deque(maxlen=_PASSING_SECRETS)
        self._spellings: set[str] = set()
        self._pattern: re.Pattern[str] | None = None

    def add(self, value: str, *, is_passing: bool = False) -> None:
        """Remembers a value in each spelling that a stack may echo it in. Of the passing ones it keeps the latest."""
        if not (value := value.strip()) or (is_passing and value in self._spellings):
            return
        import html

        escaped = json.dumps(value)[1:-1]
        spellings = {value, escaped, escaped.replace("/", "\\/"), html.escape(value), repr(value)[1:-1]}
        spellings |= {json.dumps(value, ensure_ascii=False)[1:-1], repr(value.encode())[2:-1]}
        spellings |= {quote(value), quote(value, safe=""), quote_plus(value)}
        if is_passing:
            self._passing.append(spellings)
        else:
            self._lasting |= spellings
        if (known := self._lasting.union(*self._passing)) != self._spellings:
            self._spellings = known
            self._pattern = re.compile("|".join(map(re.escape, sorted(known, key=len, reverse=True))), re.IGNORECASE)

    def add_texts(self, value: Any) -> None:
        """Each text in it that is long enough to be a token."""
        if isinstance(value, dict | list):
            for item in value.values() if isinstance(value, dict) else value:
                self.add_texts(item)
        elif type(value) in (str, int) and len(str(value)) >= SHORTEST_TOKEN:
            self.add(str(value))

    def add_url(self, url: str, *, whole: bool = False) -> None:
        """Its credentials; with `whole`, any part that could be a token, as in a webhook's address."""
        with suppress(ValueError):
            parts = urlsplit(url)
            if not parts.netloc:
                return
            self.add_credentials(url)
            for name, value in parse_qsl(parts.query):
                if SECRET_NAME.search(name) or (whole and len(value) >= SHORTEST_TOKEN):
                    self.add(value)
            for piece in (parts.path, *parts.path.split("/")) if whole else ():
                if len(piece) >= SHORTEST_TOKEN:
                    self.add(piece)

    def add_credentials(self, url: str) -> None:
        with suppress(ValueError):
            parts = urlsplit(url)
            if parts.username is not None:
                user, password = unquote(parts.username), unquote(parts.password or "")
                self.add(password or user)
                self.add(parts.password or "")
                self.add(base64.b64encode(f"{user}:{password}".encode()).decode())

    def hide(self, value: Any) -> Any:
        if self._pattern is None:
            return value
        if isinstance(value, str):
            return self._pattern.sub(MASK, value)
        if isinstance(value, dict):
            return {self.hide(key): self.hide(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.hide(item) for item in value]
        return MASK if type(value) is int and str(value) in self._spellings else value

    def __bool__(self) -> bool:
        return self._pattern is not None


def expand(value: Any, environment: Mapping[str, str], secrets: Secrets, steps: Steps) -> Any:
    """Raises UnsetVariable, or ValueError on a bad reference. Both name the place."""
    if isinstance(value, dict):
        return {key: expand(item, environment, secrets, [*steps, key]) for key, item in value.items()}
    if isinstance(value, list):
        return [expand(item, environment, secrets, [*steps, index]) for index, item in enumerate(value)]
    if not isinstance(value, str):
        return value
    in_header = "headers" in steps
    in_url = steps[-1] in ("url", "proxy")

    def replacement(found: re.Match[str]) -> str:
        if found["escaped"]:
            return "${"
        name = found["name"]
        if not name:
            raise ValueError(f"{dotted(steps)}: write ${{NAME}}, ${{NAME:-default}}, or $${{ for the characters.")
        text = environment.get(name) or found["default"]
        if text is None:
            raise UnsetVariable(f"{dotted(steps)}: the environment variable {name} is not set.")
        # A token read from a file ends in a newline, and one from a Windows .env in a carriage return.
        text = text.strip("\r\n")
        in_credentials = in_url and re.match(r"[^/]*@", value[found.end() :])
        if text != found["default"] and (in_header or in_credentials or SECRET_NAME.search(name)):
            secrets.add(text)
            secrets.add_url(text, whole=True)
        return text.replace("{{", "{{{{") if _TEMPLATE_KEYS.intersection(steps) else text

    expanded = _VARIABLE.sub(replacement, value)
    if in_url:
        secrets.add_url(expanded)
    elif in_header and SECRET_NAME.search(str(steps[-1])) and "{{" not in value:
        token = expanded.rpartition(" ")[2]
        secrets.add(token if len(token) >= SHORTEST_TOKEN else "")
    return expanded
