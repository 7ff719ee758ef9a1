"""A response's shape without its content, and the expressions that would read something from it."""

import re
from collections.abc import Container, Iterator
from difflib import SequenceMatcher
from typing import Any

from harness.base.errors import CallError
from harness.base.text import as_json, as_text, clip
from harness.setup.paths import NAME, kinds_of, paths_in, quoted_key
from harness.setup.streams import outline_messages, reply_candidates
from harness.target.expressions import evaluate
from harness.target.response import Response

_PATHS_SHOWN = 25
_SUGGESTIONS = 3
_CSS_NAME = re.compile(r"[A-Za-z][A-Za-z_-]*")
_HTML = re.compile(r"\s*<(!doctype|!--|html|head|body|div|p\b|span|section|main|ul|table)", re.IGNORECASE)
_SOUNDS_LIKE_A_REPLY = re.compile(
    "repl|answer|spe(ech|ak)|respon|assistant|bot|message(?!s\\[)|(?<!con)text", re.IGNORECASE
)
_ENDS_LIKE_A_REPLY = re.compile(r"(reply|answer|speech|response|message|text|content|delta|body)\)?$", re.IGNORECASE)
# A lone name that is compared with, or is a function's last argument in double quotes.
_TEXT_AS_KEY = re.compile(r"""([=!]=\s*|,\s*(?="[^"]*"\s*\)))("?)((?<=")[^"']+|[A-Za-z_]\w*)\2(?![\w.(\[])""")
_RUSSIAN = re.compile("[а-я]", re.IGNORECASE)


def is_html(response: Response) -> bool:
    is_text = isinstance(response.view["body"], str) and response.view["redirect"] is None
    return is_text and bool(_HTML.match(response.text) or "html" in response.view["headers"].get("content-type", ""))


def with_texts_quoted(expression: str, keys: Container[str] = ()) -> str:
    """To JMESPath, "user" is a key and 'user' is a text. `keys` are the names that really are keys."""
    return _TEXT_AS_KEY.sub(lambda found: found[0] if found[3] in keys else f"{found[1]}'{found[3]}'", expression)


def paths(response: Response) -> dict[str, list[Any]]:
    root = "body" if response.view["redirect"] is None else "redirect"
    return paths_in(root, [response.view[root]])


def outline(response: Response) -> list[str]:
    if response.messages and len(response.messages) > 1:
        return outline_stream(response, is_http=bool(response.answer.status))
    kinds = {response.secrets.hide(path): kinds_of(values) for path, values in paths(response).items()}
    shown = sorted(kinds, key=lambda path: path.count("."))[:_PATHS_SHOWN]
    width = min(60, max(map(len, shown)))
    lines = [f"{clip(path, 200):{width}}  {kind}" for path, kind in kinds.items() if path in shown]
    return lines + [f"and {len(kinds) - len(shown):,} more"] * (len(kinds) > len(shown))


def outline_stream(response: Response, *, is_http: bool) -> list[str]:
    """Only the answer to the doctor's own words is quoted. A store holds the owner's data, and a socket may too."""
    messages, hide = response.messages or [], response.secrets.hide
    lines = list(map(hide, outline_messages(messages)))
    if messages and is_http and "say" in response.request.variables:
        ends = {"first": messages[0], "last": messages[-1]}
        lines += (f"{place}: {clip(as_json(hide(message['body'])), 200)}" for place, message in ends.items())
    return lines


def suggest(response: Response, key: str, expression: str) -> list[str]:
    """Expressions that give what `key` needs from this very response, the likeliest first."""
    scores = {}
    for candidate in dict.fromkeys(_candidates(response, key, expression)):
        try:
            value = evaluate(candidate, response.view)
        except CallError:
            continue
        if _fits(key, value) and (key != "reply" or _could_be_speech(candidate, value, response)):
            scores[candidate] = SequenceMatcher(None, expression, candidate).ratio()
            if key == "reply":
                scores[candidate] += bool(_SOUNDS_LIKE_A_REPLY.search(candidate))
                scores[candidate] += 2 * bool(_RUSSIAN.search(as_text(value)))
    return sorted(scores, key=scores.__getitem__, reverse=True)[:_SUGGESTIONS]


def unique_columns(rows: list[Any]) -> list[str]:
    """What could serve as a store's `key`."""
    if not all(isinstance(row, dict) for row in rows):
        return ["@"] if len(set(map(as_json, rows))) == len(rows) else []
    names = [name for row in rows[:1] for name in row if all(other.get(name) is not None for other in rows)]
    unique = [name for name in names if len({as_json(row[name]) for row in rows}) == len(rows)]
    return [quoted_key(name) for name in sorted(unique, key=lambda name: "id" not in name.lower())[:_SUGGESTIONS]]


def _candidates(response: Response, key: str, expression: str) -> Iterator[str]:
    if (quoted := with_texts_quoted(expression)) != expression:
        yield quoted
    if key == "reply" and response.messages:
        # The last message alone may be only the last piece of it.
        yield from reply_candidates(response.messages)
        return
    if is_html(response):
        # A page is no evidence of what a store holds, so only a reply is looked for in it.
        yield from (f"select(body, '{selector}')[-1]" for selector in _selectors(response.text) if key == "reply")
        return
    for path, (value, *_) in paths(response).items():
        if "[]" in path and (key != "reply" or path.endswith("[]")):
            continue
        if value is None and path == expression and key in ("rows", "count"):
            # Go writes an empty slice as null.
            yield f"{path} || `{'[]' if key == 'rows' else 0}`"
        elif key == "count" and isinstance(value, list):
            yield f"length({path})"
        elif key == "ok" and isinstance(value, str) and NAME.fullmatch(value):
            yield f"{path} == '{value}'"
        else:
            yield path


def _selectors(page: str) -> list[str]:
    """Of the nearest named element around each Russian text. Trying one parses the page, so few are kept."""
    from bs4 import BeautifulSoup

    found: dict[str, None] = {}
    for text in BeautifulSoup(page, "html.parser").find_all(string=_RUSSIAN):
        for tag in text.parents:
            names = [f"#{name}" for name in tag.get_attribute_list("id") if _CSS_NAME.fullmatch(name)]
            classes = "".join(f".{name}" for name in tag.get_attribute_list("class") if _CSS_NAME.fullmatch(name))
            if names or classes:
                found[names[0] if names else classes] = None
                break
    return sorted(found, key=lambda selector: not _SOUNDS_LIKE_A_REPLY.search(selector))[:_SUGGESTIONS]


def _could_be_speech(expression: str, value: Any, response: Response) -> bool:
    """An id, a language code or the utterance's echo is text too, and would make every check of a reply meaningless."""
    text, said = as_text(value), response.request.variables.get("say")
    if value in (said, [said]):
        return False
    return " " in text or bool(_RUSSIAN.search(text) or _ENDS_LIKE_A_REPLY.search(expression))


def _fits(key: str, value: Any) -> bool:
    if key == "reply":
        parts = value if isinstance(value, list) else [value]
        return bool(parts) and all(isinstance(part, str) for part in parts)
    kinds = {"count": int, "rows": list, "ok": bool, "truncated": bool, "value": bool}
    return type(value) is kinds[key] if key in kinds else not isinstance(value, dict | list | None)
